package controls

import (
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// This file holds what only backtests ask of a policy.

// InPlaceOf returns the policy as a backtest tries it on a session that ran under another, which may be nil. Budgets or
// prices that are new, or a new retry, are judged as a live run would judge them today, and the session's own as they were judged then.
// Likewise, only a changed policy takes built-in prices that the session did not record, and only a changed context such a window.
func (p *Policy) InPlaceOf(own *Policy) *Policy {
	same := func(a, b budget) bool {
		a.limits, b.limits = nil, nil
		return reflect.DeepEqual(a, b)
	}
	tried := *p
	tried.todaysRules = own == nil || !same(p.file.Budget, own.file.Budget) || !reflect.DeepEqual(p.file.Prices, own.file.Prices)
	tried.todaysRetry = own == nil || !reflect.DeepEqual(p.file.Retry, own.file.Retry)
	tried.todaysPrices = own == nil || p.text != own.text
	tried.todaysWindows = own == nil || !reflect.DeepEqual(p.file.Context, own.file.Context)
	return &tried
}

// WithAncestors returns the policy as a backtest tries it: in a child, read says what stands for each ancestor's recorded policy.
func (p *Policy) WithAncestors(read func(recorded string) (*Policy, error)) *Policy {
	reading := *p
	reading.read = read
	return &reading
}

// WithoutBudgets returns the policy as a backtest goes on with it after these are spent.
func (p *Policy) WithoutBudgets(budgets ...string) *Policy {
	past := *p
	past.read = func(recorded string) (*Policy, error) {
		above, err := p.readAncestor("", recorded)
		if err != nil {
			return nil, err
		}
		return above.WithoutBudgets(budgets...), nil
	}
	past.file.Budget.limits = slices.DeleteFunc(slices.Clone(p.file.Budget.limits), func(l limit) bool { return slices.Contains(budgets, l.control) })
	return &past
}

// Used is what some sessions have used together, where no one state has all of it.
type Used struct {
	Turns, ToolCalls int
	Tokens           int64
	Cost             eventlog.Money
}

// Exhausted returns a stop for each budget that has no room for one more reply, which makes so many tool calls.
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
