//go:build unix

package main_test

import (
	"strings"
	"testing"
)

func TestRunShowAndTheCheckpointWordASessionAlike(t *testing.T) {
	u, goal := newUser(t), strings.Repeat("Do it. ", 50)+"Now."
	type said struct{ Goal, Answer string }
	run := u.scripted(say("Done."))
	run[len(run)-1] = goal
	for _, args := range [][]string{run, {"show", "s"}} {
		if got := decode[said](u.run(0, append(args, "--json")...)); got != (said{goal, "Done."}) {
			t.Errorf("%s: got %+v", args[0], got)
		}
	}
	session := []string{"refund-4", fixture("sessions/refund-4.jsonl"), "--json"}
	shown := decode[stats](u.run(0, append([]string{"show"}, session...)...))
	spent := decode[struct{ Spend stats }](u.run(0, append([]string{"show", "--checkpoint"}, session...)...)).Spend
	if spent.InputTokens == nil || *spent.InputTokens != *shown.InputTokens {
		t.Errorf("the checkpoint has spent %+v, and the session %+v", spent, shown)
	}
}

func TestAValueOfNoUseIsRefused(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", fixture("sessions/refund-1.jsonl"))
	u.run(2, "prune", "--log", "", "--session", "refund-1").complains("--log is empty")
	u.run(2, "list", "--limit", "-1").complains("--limit cannot be negative")
	u.run(2, "replay", "--findings", "-1").complains("--findings cannot be negative")
	u.run(2, "tail", "--after", "3").complains("--after needs an ID")
}
