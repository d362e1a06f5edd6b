package tally_test

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// A resumed session begins with a copy of the reply that the first one got.
func ExampleSettle() {
	first := tally.Row{Turn: 1, Identity: []string{"a"}, At: 1000, Usage: &eventlog.Usage{Input: 100, Output: 10}}
	second := tally.Row{Turn: 2, Identity: []string{"b"}, At: 9000, Usage: &eventlog.Usage{Input: 200, Output: 20}}
	sessions := []*tally.Session{
		{Summary: projector.Summary{Session: "resumed", Updated: 9000}, Rows: []tally.Row{first, second}},
		{Summary: projector.Summary{Session: "original", Updated: 1000}, Rows: []tally.Row{first}},
	}
	tally.Settle(sessions)
	report := tally.Query{}.Run(sessions)
	fmt.Println(report.Turns, "turns,", report.Spend.Usage.Total(), "tokens")
	fmt.Println("copied turns:", sessions[0].CopiedTurns())
	// Output:
	// 2 turns, 330 tokens
	// copied turns: [1]
}
