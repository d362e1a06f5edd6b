package drift

import (
	"cmp"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/tokencount"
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

// reserve sets aside the most that a call can cost, and waits while the calls in flight might leave less than that.
// With none in flight, the call gets all that is left, and its reply is limited to what that pays for. Once one call
// cannot be paid for, no more are made.
func (a *asker) reserve(q question, model runtime.Model) (reservation, error) {
	// Any recorded token count was another model's, so all of the input is a guess.
	call := allowance.Call{Input: q.usage.Input, Guessed: q.usage.Input, Output: q.usage.Output}
	rates := q.prices.WorstRates(model.Name(), call) // Planning has already refused a cap without prices.
	maximum := cmp.Or(q.request.Settings.MaxTokens, allowance.MaximumOf(model))
	worst := eventlog.Money(call.Most(rates, allowance.Longest(maximum, q.request.MaxOutput)))

	a.mu.Lock()
	defer a.mu.Unlock()
	for a.stopped == nil && a.reserved > 0 && a.cost+a.reserved+worst > a.MaxCost {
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
		a.spent.Calls, a.reserved = a.spent.Calls+1, a.reserved+held.cost
	}
	return held, a.stopped
}

// outcome is what came of a call, with our count of the tokens that it streamed.
type outcome struct {
	reply    runtime.Reply
	err      error
	streamed int64
}

// settle replaces a call's reservation with its cost. Usage that the model did not report is estimated.
func (a *asker) settle(q question, model runtime.Model, held reservation, came outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	defer a.settled.Broadcast()
	a.reserved -= held.cost

	seen := max(came.streamed, int64(tokencount.Content(came.reply.Content)))
	if fault, ok := errors.AsType[*runtime.ModelError](came.err); ok {
		if !fault.Begun && came.reply.Usage == nil { // The server refused the call, which costs nothing.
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
	if err != nil { // Perhaps only a cache price is missing.
		cost, err = q.prices.Cost(model.Name(), eventlog.Usage{Input: usage.Input, Output: usage.Output})
	}
	a.cost, a.unpriced = a.cost+cost, a.unpriced || err != nil
}
