package meter

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

// This file serves a short-lived process, such as a hook, which keeps the money that was spent outside the meter.

// CostOf is what a reply counts for against the limit on all sessions' cost.
func CostOf(p *controls.Policy, reply *eventlog.ModelReplied) eventlog.Money {
	return paidFor(p, reply)
}

// Refusal says why the limit on cost refuses a model call, given what has been spent in the present period. It returns
// nil if the call can be paid for. While the model is not known yet, the call is taken to cost nothing.
func (m *Meter) Refusal(now eventlog.Time, spent eventlog.Money, need Need) *eventlog.Throttled {
	if m.Period(now) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledgerAt(now).spent = spent
	if need.Model == "" {
		if spent < m.limits.Cost.Max {
			return nil
		}
		need = Need{Call: "any"} // A need with a call has no price to check.
	}
	_, _, refusal := m.afford(now, &need)
	return refusal
}
