package controls

import (
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// This file holds what only backtests ask of a policy.

// InPlaceOf returns the policy as a backtest applies it to a session that ran under own, which may be nil.
//
// A section that is the same in both policies is judged as it was when the session ran. If the budget, the prices or
// the retry section differ, they are judged as a live run would judge them today. Built-in prices that the session did
// not record are used only if the policies differ, and a built-in window only if their context sections do.
func (p *Policy) InPlaceOf(own *Policy) *Policy {
	same := func(a, b budget) bool {
		a.limits, b.limits = nil, nil
		return reflect.DeepEqual(a, b)
	}
	tried := *p
	tried.currentBudgets = own == nil || !same(p.file.Budget, own.file.Budget) || !reflect.DeepEqual(p.file.Prices, own.file.Prices)
	tried.currentRetry = own == nil || !reflect.DeepEqual(p.file.Retry, own.file.Retry)
	tried.builtInPrices = own == nil || p.text != own.text
	tried.builtInWindows = own == nil || !reflect.DeepEqual(p.file.Context, own.file.Context)
	return &tried
}

// WithAncestors returns a copy of the policy that, in a child, calls read to find the policy that stands in for each
// ancestor's recorded one.
func (p *Policy) WithAncestors(read func(recorded string) (*Policy, error)) *Policy {
	reading := *p
	reading.ancestorReader = read
	return &reading
}

// WithoutBudgets returns a copy of the policy that ignores the named budgets, in ancestors too. A backtest goes on with
// it once it has reported that those budgets are spent.
func (p *Policy) WithoutBudgets(budgets ...string) *Policy {
	past := *p
	past.ancestorReader = func(recorded string) (*Policy, error) {
		above, err := p.readAncestor("", recorded)
		if err != nil {
			return nil, err
		}
		return above.WithoutBudgets(budgets...), nil
	}
	past.file.Budget.limits = slices.DeleteFunc(slices.Clone(p.file.Budget.limits), func(l limit) bool { return slices.Contains(budgets, l.control) })
	return &past
}

// Used is the combined usage of several sessions that do not share one state, such as a transcript and its subagents.
type Used struct {
	Turns, ToolCalls int
	Tokens           int64
	Cost             eventlog.Money
}

// Exhausted returns a stop for each budget that has no room for one more reply with the given number of tool calls.
func (p *Policy) Exhausted(used Used, calls int) (stops []*eventlog.Ruled) {
	for i := range p.file.Budget.limits {
		l := &p.file.Budget.limits[i]
		var amount int64
		next := int64(1)
		switch l.reason {
		case eventlog.StopTurns, eventlog.StopModelCalls: // a transcript has one model call in each turn
			amount = int64(used.Turns)
		case eventlog.StopTokens:
			amount = used.Tokens
		case eventlog.StopCost:
			amount = int64(used.Cost)
		case eventlog.StopToolCalls:
			amount, next = int64(used.ToolCalls), int64(calls)
		default: // time and turns_per_message are a session's own
			continue
		}
		if next > 0 && amount+next > l.max {
			stops = append(stops, l.ruling("", eventlog.VerdictStop, l.describe(amount)))
		}
	}
	return stops
}
