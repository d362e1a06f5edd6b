package explain_test

import (
	"cmp"
	"context"
	"fmt"

	"github.com/agentlog/agentlog/replay/explain"
	"github.com/agentlog/agentlog/replay/source"
)

// Why did a refund wait? The session was recorded with a scripted model.
func ExampleTurnOf() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../../fixtures/sessions/large-refund-1.jsonl")
	if err != nil {
		panic(err)
	}
	_, err = source.Each(ctx, set, func(r *source.Recording) error {
		turn, err := explain.TurnOf(r.ID, r.Events(ctx), 3)
		if err != nil {
			return err
		}
		for _, d := range turn.Decisions {
			fmt.Println(d.Tool, d.Action, "by", cmp.Or(d.By, d.Control))
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// refund ask by rules.large-refund
	// refund approved by supervisor
}

// What led to a refund? The model is scripted, and refunds whenever it is shown the order's price.
func ExampleWhy() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../../fixtures/sessions/large-refund-1.jsonl")
	if err != nil {
		panic(err)
	}
	_, err = source.Each(ctx, set, func(r *source.Recording) error {
		options := explain.WhyOptions{Model: needing("total"), Turn: 3, When: `tool == "refund"`, MaxCalls: 150}
		report, err := explain.Why(ctx, r.ID, r.Events(ctx), options)
		if err != nil {
			return err
		}
		for _, part := range report.Causes {
			fmt.Println(report.Verdict, part.Kind, part.Tool, "in turn", part.Turn)
		}
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// found result get_order in turn 1
}
