package drift_test

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// A scripted model, which never calls a tool, is asked at each step of a recording.
func ExampleRun() {
	ctx := context.Background()
	set, err := source.Find(ctx, "../../fixtures/sessions/where-is-it-1.jsonl")
	if err != nil {
		panic(err)
	}
	idle := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtimetest.Say("It will turn up."), nil
	})
	report, _, err := drift.Run(ctx, set, drift.Options{Model: idle})
	if err != nil {
		panic(err)
	}
	fmt.Println(report.Summary.StepsDiffering, "of", report.Summary.Steps, "steps differ")
	for _, f := range report.Sessions[0].Findings {
		fmt.Println("turn", f.Turn, f.Kind, "in place of", f.Tool)
	}
	// Output:
	// 1 of 2 steps differ
	// turn 1 answers in place of get_order
}
