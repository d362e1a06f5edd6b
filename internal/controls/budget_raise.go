package controls

import (
	"math"
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/fold"
)

// Raised returns the edits, as KEY=VALUE, that let a session go on after a stop by a budget or by the limit on all
// sessions' cost, of which spent is used. They raise that limit, and every other budget that is used up. It returns
// nothing for any other control.
func (p *Policy) Raised(s *fold.State, control string, spent eventlog.Money) (edits []string) {
	dollars := func(amount int64) string { return strconv.FormatFloat(eventlog.Money(amount).USD(), 'f', -1, 64) }
	u := &budgetUsage{Charge: s.Charged(), subject: subject.Self(s), policy: p, tally: s.Tally(), limitsOutput: p.limitsOutput(s)}
	isLimit := control == ControlCost && p.system != nil && p.system.Cost != nil
	if isLimit {
		_, next, _ := moneyUsed(u) // What cannot be measured counts as nothing.
		edits = append(edits, control+".usd="+dollars(doubled(int64(p.system.Cost.Max), int64(eventlog.USD(1)), int64(spent), next)))
	}
	for _, l := range p.file.Budget.limits {
		used, next, _ := l.used(u)
		isLimit = isLimit || l.control == control
		switch {
		case l.control != control && (used+max(next, 1) <= l.max || l.reason == eventlog.StopTurnsPerMessage):
		case l.reason == eventlog.StopCost:
			edits = append(edits, l.control+"="+dollars(doubled(l.max, int64(eventlog.USD(1)), used, next)))
		case l.reason == eventlog.StopTime:
			edits = append(edits, l.control+"="+time.Duration(doubled(l.max, int64(time.Second), used, next)).String())
		default:
			edits = append(edits, l.control+"="+strconv.FormatInt(doubled(l.max, 1, used, next), 10))
		}
	}
	if !isLimit {
		return nil
	}
	return edits
}

// doubled doubles a limit until it leaves as much again as is used, and enough for two more turns that each take next. A
// limit of zero starts from unit.
func doubled(limit, unit, used, next int64) int64 {
	if limit = 2 * min(limit, math.MaxInt64/2); limit == 0 {
		limit = unit
	}
	for (limit/2 < used || (limit-used)/2 < next) && limit <= math.MaxInt64/2 {
		limit *= 2
	}
	return limit
}
