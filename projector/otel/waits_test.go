package otel_test

import (
	"context"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestASuspendedCallsSpanLastsUntilItsCompletion(t *testing.T) {
	log, turns := newLog(t), runtimetest.Script(runtimetest.Call("ship", "{}"), runtimetest.Say("Shipped."))
	rt := open(t, log, runtime.Agent{
		Tools: []runtime.Tool{tool("ship", "", runtime.Suspend(time.Hour, "the carrier"))}, TalksWhileWaiting: true,
		Model: runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
			if request.Purpose == eventlog.PurposeInterim {
				return runtimetest.Say("Soon."), nil
			}
			return turns(ctx, request)
		}),
	})
	must(rt.Send(t.Context(), "s", "Ship it."))
	check(rt.Complete(t.Context(), "s", must(rt.Send(t.Context(), "s", "When?")).Pending[0].Call, "left"))
	must(rt.Wait(t.Context(), "s"))
	same(t, "the spans", newSink(otel.Config{}).exportLog(log).outline("agentlog.purpose", "agentlog.outcome"), `
invoke_agent shop
  chat scripted
  execute_tool ship outcome=ok +call_suspended +call_completed +call_closed
  chat scripted purpose=interim
  chat scripted`)
}
