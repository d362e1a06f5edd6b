package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// AtRequest asks the budgets about the very request that is to be sent, and how long a reply they can pay for.
// The turn's gate has not always seen that request: it may be an errand's, or a second one after a crash.
func (p *Policy) AtRequest(s *fold.State, tally *fold.Tally) (j Judgement) {
	if !s.Setup().Program && p.limitsOutput(s) {
		p.judgeBudgets(&j, s, tally, beforeTurn, "")
		j.Advice = nil // the turn's gate gives the warnings
	}
	return j
}

// limitsOutput is false for a session that was recorded under the first version of the rules, so that it replays exactly.
func (p *Policy) limitsOutput(s *fold.State) bool { return p.todaysRules || s.Rules() != 1 }

// onOutput is the limit that a budget puts on the next reply. Each of the sharers has an equal part of what is left.
func (l *limit) onOutput(r *budgetUsage, used int64) eventlog.OutputLimit {
	if l.rates == nil || !r.limitsOutput {
		return eventlog.OutputLimit{}
	}
	call, guessed := r.next()
	if !guessed {
		return eventlog.OutputLimit{}
	}
	return eventlog.OutputLimit{Tokens: call.Limit(l.rates(r), (l.max-used)/r.sharers()), Control: l.control, Reason: l.reason}
}

// LowerLimit returns the lower of two limits on a reply, or the first if they are equal. Zero tokens is no limit.
func LowerLimit(a, b eventlog.OutputLimit) eventlog.OutputLimit {
	if b.Tokens > 0 && (a.Tokens == 0 || b.Tokens < a.Tokens) {
		return b
	}
	return a
}
