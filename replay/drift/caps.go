package drift

import (
	"cmp"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
)

var (
	errCallsCapped = unanswered{"not asked: the cap on calls was reached"}
	errCostCapped  = unanswered{"not asked: the cap on cost was reached"}
)

// reservation is what has been set aside for a call, with the limit on its reply.
type reservation struct {
	cost  eventlog.Money
	limit int
}

// reserve sets aside what a call may cost at worst, and waits while the calls in flight may leave less than that.
// With none in flight, the call takes all that is left, and its reply is limited to what this pays for.
// Once a call cannot be paid for, none is made.
func (a *asker) reserve(q question, model runtime.Model) (reservation, error) {
	// Whatever count was recorded, it was another model's, so all of the input is a guess.
	call := allowance.Call{Input: q.usage.Input, Guessed: q.usage.Input, Output: q.usage.Output}
	rates := q.prices.WorstRates(model.Name(), call) // the plan has found any price that a cap lacks
	maximum := cmp.Or(q.request.Settings.MaxTokens, allowance.MaximumOf(model))
	worst := eventlog.Money(call.Most(rates, allowance.Longest(maximum, q.request.MaxOutput)))

	a.mu.Lock()
	defer a.mu.Unlock()
	for a.stopped == nil && a.setAside > 0 && a.cost+a.setAside+worst > a.MaxCost {
		a.settled.Wait()
	}
	held := reservation{limit: q.request.MaxOutput}
	switch left := a.MaxCost - a.cost; {
	case a.stopped != nil:
	case a.MaxCalls > 0 && a.spent.Calls == a.MaxCalls:
		a.stopped = errCallsCapped
	case a.MaxCost == 0:
	case worst <= left:
		held.cost = worst
	case eventlog.Money(call.Least(rates)) <= left:
		held.cost, held.limit = left, allowance.Lowest(held.limit, call.Limit(rates, int64(left)))
	default:
		a.stopped = errCostCapped
	}
	if a.stopped == nil {
		a.spent.Calls, a.setAside = a.spent.Calls+1, a.setAside+held.cost
	}
	return held, a.stopped
}

// outcome is what came of a call, with our count of the tokens that it streamed.
type outcome struct {
	reply    runtime.Reply
	err      error
	streamed int64
}

// settle charges a call with its usage in place of what was set aside, and with an estimate of what it did not report.
func (a *asker) settle(q question, model runtime.Model, held reservation, came outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.settled.Broadcast()
	a.setAside -= held.cost

	seen := max(came.streamed, int64(fold.ContentTokens(came.reply.Content)))
	if fault, ok := errors.AsType[*runtime.ModelError](came.err); ok {
		if !fault.Begun && came.reply.Usage == nil { // it was turned away
			came = outcome{reply: runtime.Reply{Usage: new(eventlog.Usage)}}
		}
		seen = max(seen, came.streamed+int64(fault.CallTokens))
	}
	usage, reported := eventlog.Usage{Input: q.usage.Input}, came.reply.Usage
	if reported == nil {
		a.spent.WithoutUsage++
	} else {
		usage = *reported
		a.spent.InputTokens, a.spent.OutputTokens = a.spent.InputTokens+usage.Input, a.spent.OutputTokens+usage.Output
		a.longest[q.role] = max(a.longest[q.role], usage.Output)
	}
	if reported == nil || came.err != nil && usage.Output == 0 {
		usage.Output = allowance.Unreported(seen, max(a.longest[q.role], q.usage.Output), allowance.MaximumOf(model), held.limit)
	}
	cost, err := q.prices.Cost(model.Name(), usage)
	if err != nil { // it may be only a cache price that is missing
		cost, err = q.prices.Cost(model.Name(), eventlog.Usage{Input: usage.Input, Output: usage.Output})
	}
	a.cost, a.unpriced = a.cost+cost, a.unpriced || err != nil
}
