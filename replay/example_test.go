package replay_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

// What would a budget of ten turns have done? The sessions were recorded with a scripted model.
func ExampleRun() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../fixtures/sessions")
	if err != nil {
		panic(err)
	}
	tenTurns, err := policy.Set("budget.turns", "10")
	if err != nil {
		panic(err)
	}
	reports, _, err := replay.Run(ctx, set, replay.Options{Candidates: []*replay.Candidate{replay.Edited(tenTurns)}})
	if err != nil {
		panic(err)
	}
	s := reports[0].Summary
	fmt.Printf("%d of %d sessions change, and %d of those had passed\n", s.Changed, s.Sessions, s.ChangedPassed)
	// Output: 2 of 36 sessions change, and 0 of those had passed
}
