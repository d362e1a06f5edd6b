package main_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestABudgetCountsATranscriptsSubagents(t *testing.T) {
	// replies is a Claude Code file whose replies come at these seconds, and cost $0.30 each.
	replies := func(owner string, seconds ...int) string {
		var lines strings.Builder
		for _, at := range seconds {
			common := fmt.Sprintf(`"sessionId":"parent",%s"timestamp":"2026-09-10T09:00:%02dZ"`, owner, at)
			fmt.Fprintf(&lines, `{"type":"user",%s,"message":{"role":"user","content":"Go on."}}`+"\n", common)
			fmt.Fprintf(&lines, `{"type":"assistant",%s,"message":{"id":"m%d","role":"assistant","model":"claude-sonnet-4-5","content":"Done.",`+
				`"usage":{"input_tokens":100000,"output_tokens":0}}}`+"\n", common, at)
		}
		return lines.String()
	}
	u := newUser(t)
	u.write("files/parent.jsonl", replies("", 1, 2, 9))
	u.write("files/parent/subagents/agent-a.jsonl", replies(`"isSidechain":true,"agentId":"a",`, 3, 4, 5))
	u.run(0, "import", "files", "--log", "imported.db")
	for _, source := range []string{"files", "imported.db"} {
		for budget, want := range map[string]string{
			"cost_usd=1.5": "[{3 budget.cost_usd  allow stop shadow}]", "turns=4": "[{2 budget.turns  allow stop shadow}]", "turns=6": "[]",
		} {
			for _, session := range decode[report](u.run(0, "replay", source, "--set", "budget."+budget, "--json")).Sessions {
				if got := fmt.Sprint(session.Findings); session.ID == "parent" && got != want {
					t.Errorf("%s with %s: got %s, want %s", source, budget, got, want)
				}
			}
		}
	}
	u.run(1, "replay", "files", "--set", "budget.cost_usd=1.5", "--check").says("1 of 2 sessions")
}
