package properties

import (
	"context"
	"fmt"
	goruntime "runtime"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// BenchmarkWaitingCalls suspends one call in each of many sessions, with a scripted model. It reports what they hold
// while they wait, beyond what an idle runtime does, and how long a restart then takes.
func BenchmarkWaitingCalls(b *testing.B) {
	for _, sessions := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(sessions), func(b *testing.B) {
			for b.Loop() {
				measureWaitingCalls(b, sessions)
			}
		})
	}
}

func measureWaitingCalls(b *testing.B, sessions int) {
	ship := func(context.Context, runtime.Call, struct{}) (string, error) {
		return "", runtime.Suspend(72*time.Hour, "the carrier")
	}
	agent := runtime.Agent{
		Name: "shop", Model: script.Script(script.Call("ship", "{}"), script.Say("Shipped.")),
		Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Func("ship", "", ship)},
	}
	log := logtest.Open(b)
	rt := must(runtime.Open(ctx, log, agent))
	idle := goruntime.NumGoroutine()
	const senders = 200
	var sending sync.WaitGroup
	for first := range senders {
		sending.Go(func() {
			for i := first; i < sessions; i += senders {
				if result := must(rt.Send(ctx, fmt.Sprint("order-", i), "Ship it.")); result.Pending[0].Reason != projector.WaitCompletion {
					b.Errorf("session %d is %+v", i, result)
				}
			}
		})
	}
	sending.Wait()
	_, goroutines := heldAfterCollection()
	b.ReportMetric(float64(goroutines-idle), "goroutines")
	check(rt.Close())

	heap, goroutines := heldAfterCollection()
	began := time.Now()
	rt = must(runtime.Open(ctx, log, agent))
	defer rt.Close()
	b.ReportMetric(time.Since(began).Seconds(), "s/restart")
	heapAfter, goroutinesAfter := heldAfterCollection()
	b.ReportMetric(float64(heapAfter-heap)/float64(sessions), "heap-B/call")
	if b.ReportMetric(float64(goroutinesAfter-idle), "goroutines-after-restart"); goroutinesAfter-goroutines > senders {
		b.Errorf("a restart began %d goroutines", goroutinesAfter-goroutines)
	}

	check(rt.Complete(ctx, "order-0", must(rt.Wait(ctx, "order-0")).Pending[0].Call, "It has left."))
	if result := must(rt.Wait(ctx, "order-0")); result.Text != "Shipped." {
		b.Errorf("after its completion, the session is %+v", result)
	}
}

// heldAfterCollection collects twice, which also empties the pools.
func heldAfterCollection() (heap int64, goroutines int) {
	var memory goruntime.MemStats
	goruntime.GC()
	goruntime.GC()
	goruntime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc), goruntime.NumGoroutine()
}
