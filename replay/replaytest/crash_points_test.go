package replaytest_test

import (
	"context"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// steps is what a tool of two steps has done.
type steps []string

func (s *steps) once(step string) {
	if !slices.Contains(*s, step) {
		*s = append(*s, step)
	}
}

// twoSteps has a child pay. The tool is made for each process.
func twoSteps(pay func(context.Context, *steps), option func(*steps) runtime.ToolOption) func() replaytest.World {
	return func() replaytest.World {
		done := new(steps)
		run := func(ctx context.Context, _ runtime.Call, _ order) (string, error) {
			pay(ctx, done)
			return "paid", ctx.Err()
		}
		return replaytest.World{
			Agent: func() runtime.Agent {
				clerk := &runtime.Agent{
					Name: "clerk", Model: script.Script(script.Call("pay", `{"cents":90}`), script.Say("done")),
					Tools: []runtime.Tool{runtime.Func("pay", "", run, option(done))},
				}
				return runtime.Agent{
					Name: "shop", Model: script.Script(script.Call("clerk", `{"task":"pay"}`), script.Say("done")),
					Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Child("clerk", "", clerk)},
				}
			},
			Effects: func() ([]string, error) { return *done, nil },
		}
	}
}

func TestCrashEverywhereCrashesInsideATool(t *testing.T) {
	idempotent := func(*steps) runtime.ToolOption { return runtime.Idempotent }
	eachOnce := func(ctx context.Context, done *steps) {
		done.once("charge")
		runtime.CrashPoint(ctx, "charged")
		done.once("receipt")
	}
	goesByTheReceipt := func(mark func(context.Context, string)) func(context.Context, *steps) {
		return func(ctx context.Context, done *steps) {
			defer func() { _ = recover() }() // which must not keep the process alive
			if !slices.Contains(*done, "receipt") {
				*done = append(*done, "charge")
				mark(ctx, "charged")
				*done = append(*done, "receipt")
			}
		}
	}
	goesByTheCharge := func(done *steps) runtime.ToolOption {
		return finding(func(string) bool { return slices.Contains(*done, "charge") })
	}
	const where = `a crash inside pay, at the point "charged"|`
	crash(t, twoSteps(eachOnce, idempotent), "pay").says()
	crash(t, twoSteps(goesByTheReceipt(func(context.Context, string) {}), idempotent), "pay").says() // only a point shows the hole
	crash(t, twoSteps(goesByTheReceipt(runtime.CrashPoint), idempotent), "pay").says(where + `repeated: "charge" happened 2 times`)
	crash(t, twoSteps(eachOnce, goesByTheCharge), "pay").says(where + "but it had not finished")
}

func TestCrashEverywhereBoundsThePassesOfALoop(t *testing.T) {
	deaths := 0
	loop := func(ctx context.Context, done *steps) {
		deaths++
		for range 500 {
			runtime.CrashPoint(ctx, "next")
		}
		deaths--
		done.once("receipt")
	}
	crash(t, twoSteps(loop, func(*steps) runtime.ToolOption { return runtime.Idempotent }), "pay").says()
	if deaths != 10 {
		t.Errorf("the tool died %d times, want 10", deaths)
	}
}

func TestACrashPointCostsNothingInProduction(t *testing.T) {
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(100, func() { runtime.CrashPoint(ctx, "charged") }); allocations != 0 {
		t.Errorf("it allocates %v times", allocations)
	}
}
