package properties

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

const longTurns, longWindow, stretchTurns = 5000, 16_000, 1000

// stretch is what a thousand turns of a long run took, with one restart.
type stretch struct {
	tokens, allocated, logged int64
	took                      time.Duration
	state, heap               int64 // at its end
}

// longRun has a scripted model write 2 KiB in each turn and report progress in every tenth, under the shipped policy.
func longRun(t testing.TB, log eventlog.Log, strategy string) (stretches []stretch) {
	text, reached := sourceText(), make(chan struct{})
	stopAt := stretchTurns
	model := func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		tokens, shown := providerCount(request)
		if tokens > longWindow || !strings.Contains(shown, goal) {
			t.Errorf("turn %d has %d tokens, and the goal: %t", request.Turn, tokens, strings.Contains(shown, goal))
		}
		reply := script.Together(script.Say(text[request.Turn*textSize:][:textSize]), script.Call("copy", fmt.Sprintf(`{"size": %d}`, request.Turn)))
		switch {
		case request.Turn > stopAt:
			stopAt += stretchTurns
			reached <- struct{}{}
			<-ctx.Done()
			return runtime.Reply{}, ctx.Err()
		case request.Purpose != "":
			reply = script.Say(handoff)
		case request.Turn > longTurns:
			reply = script.Say("done")
		case request.Turn%10 == 0:
			reply = script.Call("report_progress", fmt.Sprintf(`{"done": "The pages up to %d are copied."}`, request.Turn))
		}
		return script.Using(tokens, 100, reply), nil
	}
	page := func(_ context.Context, _ runtime.Call, args pageArgs) (string, error) {
		return text[args.Size*resultSize:][:resultSize], nil
	}
	agent := runtime.Agent{Name: "a", Model: script.ModelFunc(model), Tools: []runtime.Tool{
		runtime.Func("copy", "", page), runtime.ProgressTool(func(context.Context, runtime.Call, string) error { return nil }),
	}}
	agent.Policy = must(policy.MustParse(policy.Shipped()).With(must(policy.Set("default", "allow")), must(policy.Set("budget.turns", "6000")),
		must(policy.Set("context", fmt.Sprintf("{window: %d, reserve: 2000, compact_at: 0.8, strategy: %s}", longWindow, strategy)))))

	var before stretch
	var seq uint64
	for range longTurns / stretchTurns {
		began, allocated := time.Now(), memory().TotalAlloc
		rt := must(runtime.Open(ctx, log, agent))
		check(rt.Post(ctx, session, goal, runtime.Once("goal")))
		<-reached
		took, stats := time.Since(began), memory()
		check(rt.Close())
		s := must(projector.Load(ctx, log, session))
		now := stretch{tokens: s.Spend().Usage.Total() - before.tokens, allocated: int64(stats.TotalAlloc - allocated), took: took, state: int64(len(must(folded(s).Snapshot()))), heap: int64(stats.HeapAlloc)}
		for record, err := range log.Read(ctx, session, seq) {
			now.logged += int64(len(must(record, err).Data))
		}
		stretches, before.tokens, seq = append(stretches, now), s.Spend().Usage.Total(), s.Head().Seq
	}
	rt := must(runtime.Open(ctx, log, agent))
	defer rt.Close()
	if result := must(rt.Wait(ctx, session)); result.Text != "done" || result.Turns != longTurns+1 {
		t.Errorf("it ends as %+v", result)
	}
	return stretches
}

func memory() (stats goruntime.MemStats) {
	goruntime.GC()
	goruntime.GC() // the second empties the pools
	goruntime.ReadMemStats(&stats)
	return stats
}

func TestFiveThousandTurnsInASmallWindowCostTheSameThroughout(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes some seconds")
	}
	log := logtest.Open(t)
	stretches := longRun(t, log, "summarize")
	second, last := stretches[1], stretches[len(stretches)-1] // the first starts from nothing
	for what, grown := range map[string]bool{
		"tokens": last.tokens > second.tokens*12/10, "bytes logged": last.logged > second.logged*12/10, "bytes allocated": last.allocated > second.allocated*12/10,
		"state": slices.ContainsFunc(stretches, func(s stretch) bool { return s.state > 400<<10 }), "heap": last.heap > second.heap+2<<20,
	} {
		if grown {
			t.Errorf("the %s grow with the log: %+v", what, stretches)
		}
	}
	if result := replay.Exact(session, eventlog.Events(log.Read(ctx, session, 0))); result.Verdict != replay.Unchanged {
		t.Errorf("%+v", result)
	}
}

// BenchmarkLongTask reports the second thousand turns of a long run beside the fifth.
func BenchmarkLongTask(b *testing.B) {
	for _, strategy := range []string{"drop", "summarize", "reset"} {
		b.Run(strategy, func(b *testing.B) {
			for b.Loop() {
				stretches := longRun(b, logtest.Open(b), strategy)
				for name, s := range map[string]stretch{"2nd": stretches[1], "5th": stretches[4]} {
					b.ReportMetric(stretchTurns/s.took.Seconds(), name+"-turns/s")
					b.ReportMetric(float64(s.tokens)/stretchTurns, name+"-tokens/turn")
					b.ReportMetric(float64(s.logged)/stretchTurns, name+"-logged-B/turn")
					b.ReportMetric(float64(s.state)/1e3, name+"-state-kB")
				}
			}
		})
	}
}
