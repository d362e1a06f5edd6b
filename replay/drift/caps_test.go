package drift_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// shortSessions records sessions of one short reply each.
func shortSessions(t *testing.T, n int) *shop {
	s := newShop(t)
	for i := range n {
		rules := allowAll + "\nprices: {scripted: {input: 3, output: 15}}\nbudget: {cost_usd: 100}"
		s.record(fmt.Sprint(i), rules, script(runtimetest.Using(100, 10, say("Done."))), fmt.Sprint("task ", i))
	}
	return s
}

// wordy is a scripted model that writes 8,000 tokens unless it is limited. It adds what it costs to a bill.
func wordy(bill *atomic.Int64) runtimetest.ModelFunc {
	return func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		reply := runtimetest.Using(100, 8000, say("Done."))
		if limit := int64(request.MaxOutput); limit > 0 && limit < reply.Usage.Output {
			reply.Usage.Output, reply.Finish = limit, eventlog.FinishLength
		}
		bill.Add(3000*reply.Usage.Input + 15_000*reply.Usage.Output)
		return reply, nil
	}
}

func TestTheCapOnCostHoldsForRepliesFarLongerThanTheRecordedOnes(t *testing.T) {
	s := shortSessions(t, 8)
	for _, free := range []bool{false, true} {
		for _, dollars := range []float64{0.05, 0.5, 5} {
			var bill atomic.Int64
			spent := s.replay(drift.Options{
				Model: wordy(&bill), Baseline: wordy(&bill), Samples: 3, Concurrency: 16, Free: free, MaxCost: eventlog.USD(dollars),
			}).Summary.Spent
			billed := eventlog.Money(bill.Load()).USD()
			if billed > dollars || billed < dollars-0.005 || *spent.CostUSD != billed || spent.NotAsked == 0 {
				t.Errorf("free %t: a cap of $%g came to $%g: %+v", free, dollars, billed, spent)
			}
		}
	}
}

func TestAReplyThatTheCapCutOffIsAskedForAgain(t *testing.T) {
	s, answers := shortSessions(t, 1), must(drift.OpenAnswers(filepath.Join(t.TempDir(), "answers"), ""))
	defer answers.Close()
	var bill atomic.Int64
	capped := s.replay(drift.Options{Model: wordy(&bill), Answers: answers, MaxCost: eventlog.USD(0.05)}).Summary
	equal(t, "under the cap", fmt.Sprint(capped.Verdict(0), " ", answers.Len()), "inconclusive 0")
	equal(t, "without it", fmt.Sprint(s.replay(drift.Options{Model: wordy(&bill), Answers: answers}).Summary.Verdict(0)), "unchanged")
}

// breaking is a scripted model that writes as the one within it does, and then fails without reporting usage.
type breaking struct{ runtime.Model }

func (b breaking) Reply(ctx context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	reply, _ := b.Model.Reply(ctx, request, emit)
	return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Begun: true, CallTokens: int(reply.Usage.Output), Err: errors.New("cut")}
}

func TestAttemptsThatBreakOffCountTowardsTheCap(t *testing.T) {
	var bill atomic.Int64
	spent := shortSessions(t, 2).replay(drift.Options{Model: breaking{wordy(&bill)}, MaxCost: eventlog.USD(0.3)}).Summary.Spent
	if billed := eventlog.Money(bill.Load()).USD(); billed > 0.3 || spent.Calls < 2 {
		t.Errorf("%d calls came to $%g", spent.Calls, billed)
	}
}

// bounded is a scripted model that tells its own maximum.
type bounded struct{ runtime.Model }

func (bounded) MaxOutput() int { return 8000 }

func TestCallsRunAtOnceWhileTheCapCoversTheirWorstCase(t *testing.T) {
	var inFlight sync.WaitGroup
	inFlight.Add(4)
	model := runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		equal(t, "the limit", request.MaxOutput, 0)
		inFlight.Done()
		inFlight.Wait()
		return runtimetest.Using(100, 10, say("Done.")), nil
	})
	report := shortSessions(t, 4).replay(drift.Options{Model: bounded{model}, MaxCost: eventlog.USD(0.5)})
	equal(t, "the verdict", fmt.Sprint(report.Summary.Verdict(0)), "unchanged")
}
