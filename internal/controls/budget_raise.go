package controls

import (
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// Doubled returns the edit, as KEY=VALUE, that doubles a budget or the limit on all sessions' cost. A limit of zero is
// raised to one. It reports false for any other control.
func (p *Policy) Doubled(control string) (edit string, isLimit bool) {
	dollars := func(amount eventlog.Money) string {
		if amount == 0 {
			return "1"
		}
		return strconv.FormatFloat(2*amount.USD(), 'f', -1, 64)
	}
	if control == ControlCost && p.system != nil && p.system.Cost != nil {
		return control + ".usd=" + dollars(p.system.Cost.Max), true
	}
	for _, l := range p.file.Budget.limits {
		switch {
		case l.control != control:
		case l.reason == eventlog.StopCost:
			return control + "=" + dollars(eventlog.Money(l.max)), true
		case l.reason == eventlog.StopTime:
			return control + "=" + max(2*time.Duration(l.max), time.Second).String(), true
		default:
			return control + "=" + strconv.FormatInt(max(2*l.max, 1), 10), true
		}
	}
	return "", false
}
