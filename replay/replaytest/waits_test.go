package replaytest_test

import (
	"context"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// suspendingTool pays, and leaves the result to come from outside.
func (b *bank) suspendingTool() runtime.Tool {
	return b.tool(itsKey, runtime.Idempotent).Around(func(ctx context.Context, _ runtime.Call, run func(context.Context) (eventlog.Content, error)) (eventlog.Content, error) {
		must(run(ctx))
		return nil, runtime.Suspend(time.Hour, "the bank")
	})
}

func TestCrashEverywhereCompletesSuspendedCallsOrLetsThemLapse(t *testing.T) {
	lapsing := worldOf(insistent, "default: allow", (*bank).suspendingTool)
	crash(t, lapsing, "pay").says()
	crash(t, func() replaytest.World {
		world := lapsing()
		world.Complete = func(projector.Pending) any { return "paid" }
		return world
	}, "pay").says()
}

func TestASessionThatWaitedCanBeKeptAndMasked(t *testing.T) {
	turns := script.Script(script.Call("ask_user", `{"question":"Whose?"}`), script.Call("pay", `{"cents":90}`), script.Say("done"))
	agent := runtime.Agent{
		Name: "shop", Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.QuestionTool(), new(bank).suspendingTool()}, TalksWhileWaiting: true,
		Model: script.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			if request.Purpose == eventlog.PurposeInterim {
				return script.Say("Soon, Marguerite."), nil
			}
			return turns(ctx, request)
		}),
	}
	agent.Hooks.BeforeCommit = func(context.Context, runtime.Request, runtime.Reply) error { return nil }
	agent.Hooks.AfterTool = func(_ context.Context, _ runtime.Call, result eventlog.ToolResult) (eventlog.Content, error) {
		return result.Content, nil
	}
	d := newDesk(t, agent).send("s")
	must(d.Send(t.Context(), "s", "Marguerite's"))
	must(0, d.Complete(t.Context(), "s", must(d.Send(t.Context(), "s", "When?")).Pending[0].Call, "Marguerite is paid."))
	dir := d.keep("s")
	check(t, agent, dir).says()
	must(replay.Mask("s", eventlog.Events(d.log.Read(t.Context(), "s", 0)), "Marguerite")) // it fails unless the copy replays exactly
	agent.TalksWhileWaiting = false
	check(t, agent, dir).says("talking while calls wait")
}
