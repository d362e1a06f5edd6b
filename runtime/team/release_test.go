//go:build unix

package team_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// The first release made testdata/first-release with this rig's scripted models, and worked in the user's checkout. It has
// committed feature 1. Feature 2 is built but uncommitted, and its evaluator waits for an approval.
func TestATeamThatTheFirstReleaseLeftInMidSprintGoesOn(t *testing.T) {
	r, stored := newRig(t), must(filepath.Abs("testdata/first-release"))
	r.Policy = policy.MustParse(`{default: allow, rules: [{name: second, tool: shell, when: 'command == "grep -q ok f2"', then: ask}]}`)
	for _, session := range must(transcript.Parse(must(os.ReadFile(filepath.Join(stored, "sessions.jsonl"))))).Sessions {
		check(r.log.Append(t.Context(), session.ID, eventlog.Head{}, session.Records))
	}
	r.sh(`stored='` + stored + `'; git init -q; cp "$stored"/{init.sh,feature_list.json} .; echo ok >f1; git add .; git commit -qm Earlier
		cp "$stored"/agentlog-progress.txt .; mkdir .git/agentlog; cp "$stored"/ledger-* .git/agentlog
		echo ok >f2; chmod 644 f2; echo mine >notes`)
	built := time.Unix(1700000000, 0) // as the ledger has it
	check(os.Chtimes(filepath.Join(r.Workspace, "f2"), built, built))

	r.with(r.log, func(rt *runtime.Runtime) {
		check(rt.Approve(t.Context(), "s", "call_c4d5e7_1_1"))
		again := must(rt.Wait(t.Context(), "s")).Pending[0]
		has(t, again.Args, `"command":"grep -q ok f2"`, `"for":"feature 2"`) // all is checked again in the new worktree
		check(rt.Approve(t.Context(), "s", again.Call))
		result := must(rt.Wait(t.Context(), "s"))
		equal(t, "the end", []string{string(result.StopReason), result.Text}, []string{"goal_met", "2 of 2 features pass."})
	})
	r.expectTasks("J2")
	r.expectCommits("Earlier", "Feature 2: f2 is ok")
	equal(t, "the checkout", r.sh("git show HEAD:f2; git status --porcelain"), "ok\n?? notes")
	r.expectTidy()
}
