package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// metered has every reply report a usage that follows its request.
func (r *rig) metered() {
	model := r.agent.Model
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		reply, err := model.Reply(ctx, request, func(runtime.Delta) {})
		return runtimetest.Using(int64(400+tokencount.Text(textOf(request))), 20, reply), err
	})
}

func TestABudgetWarnsAndThenStopsBeforeItIsOverrun(t *testing.T) {
	for budget, reason := range map[string]eventlog.StopReason{"tokens: 30000": eventlog.StopTokens, "cost_usd: 0.03": eventlog.StopCost} {
		r := newRig(t, windowed("summarize")+"\nprices: {scripted: {input: 1, output: 1}}\nbudget: {warn_at: 0.99, "+budget+"}")
		w := r.working(99, each(300))
		r.metered()
		result := r.send(r.open())
		var reported int64
		for _, reply := range recorded[*eventlog.ModelReplied](r) {
			reported += reply.Usage.Total()
		}
		if result.StopReason != reason || len(w.auxCalls()) == 0 || result.Spend.Usage.Total() != reported || reported > 30_000 || reported < 26_000 {
			t.Errorf("%s: %+v after %d tokens and %d summaries", budget, result, reported, len(w.auxCalls()))
		}
		r.holds(result.Detail, "The next turn would take about")
		events := recorded[eventlog.Body](r)
		warned := slices.IndexFunc(events, func(b eventlog.Body) bool {
			ruled, ok := b.(*eventlog.Ruled)
			return ok && ruled.Verdict == eventlog.VerdictWarn
		})
		r.holds(fmt.Sprint(r.kinds()[warned:]), "model_asked")
	}
}

func TestAFirstRequestThatCannotBePaidForIsNotSent(t *testing.T) {
	r := newRig(t, allowAll+"\nbudget: {tokens: 1000}")
	w := r.working(0, each(0))
	equal(t, "reason and requests", fmt.Sprint(must(r.open().Send(t.Context(), "s", filler(0, 2000))).StopReason, len(w.requests)), "budget_tokens0")
}

func TestAttemptsThatBrokeOffCountWithTheirEstimate(t *testing.T) {
	r := newRig(t, allowAll+"\nbudget: {tokens: 3900}\nretry: {attempts: 9, backoff: 1ms}")
	r.agent.Model = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Begun: true, Err: errors.New("cut")}
	})
	result := must(r.open().Send(t.Context(), "s", filler(0, 1000)))
	equal(t, "reason and attempts", fmt.Sprint(result.StopReason, result.Spend.Interrupted), "budget_tokens3")
}
