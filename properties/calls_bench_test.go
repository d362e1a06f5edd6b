//go:build unix

package properties

import (
	"context"
	"fmt"
	"iter"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

type orderArgs struct {
	Order  string  `json:"order"`
	Amount float64 `json:"amount_usd,omitempty"`
}

// runRefunds has a scripted model look up a new order in one turn and refund it in the next. In the last turn for each
// of the user's messages, it answers.
func runRefunds(log eventlog.Log, rules *policy.Policy, turns, messages int) {
	perMessage, calls, refunds := turns/messages, 0, 0
	model := func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Turn%perMessage == 0 {
			return script.Say("done"), nil
		}
		if calls++; calls%2 == 1 {
			return script.Call("get_order", fmt.Sprintf(`{"order": "A%d"}`, calls)), nil
		}
		return script.Call("refund", fmt.Sprintf(`{"order": "A%d", "amount_usd": 20}`, calls-1)), nil
	}
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "support", Model: script.ModelFunc(model), Policy: rules, Tools: []runtime.Tool{
		runtime.Func("get_order", "", func(context.Context, runtime.Call, orderArgs) (string, error) { return "delivered", nil }),
		runtime.Func("refund", "", func(context.Context, runtime.Call, orderArgs) (string, error) { refunds++; return "refunded", nil }),
	}}))
	defer rt.Close()
	for range messages {
		must(rt.Send(ctx, session, "Yes, refund them."))
	}
	if want := (turns - messages) / 2; refunds != want {
		panic(fmt.Sprintf("%d orders were refunded; want %d", refunds, want))
	}
}

// BenchmarkRulesOnCalls reports the processor time of one session under rules that read all its earlier calls.
func BenchmarkRulesOnCalls(b *testing.B) {
	careful := must(must(policy.Load("../fixtures/policies/careful.yaml")).With(policy.Without("budget")))
	for _, turns := range []int{200, 1000, 2000, 10_000} {
		recorded := sync.OnceValue(func() eventlog.Log {
			log := logtest.Open(b)
			runRefunds(log, careful, turns, 1)
			return log
		})
		events := func() iter.Seq2[eventlog.Event, error] { return eventlog.Events(recorded().Read(ctx, session, 0)) }
		timed := func(name string, run func(*testing.B)) {
			b.Run(fmt.Sprintf("%s/turns=%d", name, turns), func(b *testing.B) {
				recorded()
				began := processorTime()
				for b.Loop() {
					run(b)
				}
				b.ReportMetric((processorTime()-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
		timed("live", func(b *testing.B) { runRefunds(logtest.Open(b), careful, turns, 1) })
		timed("chat", func(b *testing.B) { runRefunds(logtest.Open(b), careful, turns, turns/10) })
		timed("backtest", func(b *testing.B) { unchanged(b, replay.Backtest(session, events(), replay.Under(careful))) })
		timed("exact", func(b *testing.B) { unchanged(b, replay.Exact(session, events())) })
	}
}

func unchanged(b *testing.B, result replay.Result) {
	if result.Verdict != replay.Unchanged {
		b.Fatalf("%+v", result)
	}
}

// processorTime is what this process has used so far. Unlike the clock, it leaves out syncs and other processes.
func processorTime() time.Duration {
	var used syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
