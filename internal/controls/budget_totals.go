package controls

import "github.com/agentlog/agentlog/eventlog"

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
