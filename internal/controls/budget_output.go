package controls

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// AtRequest asks the budgets about the request that is about to be sent, and how long a reply they can pay for.
// [Policy.AtTurn] has not always seen this request: it may be for a summary, a handoff or a review, or it may be sent
// again after a crash.
func (p *Policy) AtRequest(s *fold.State, tally *fold.Tally) (j Judgement) {
	if s.Mode().UsesModel() && p.limitsOutput(s) {
		p.judgeBudgets(&j, s, tally, beforeTurn, "")
		j.Advice = nil // the turn's gate gives the warnings
	}
	return j
}

// limitsOutput reports whether budgets limit the length of replies. They do not in a session that was recorded under
// the first version of the rules, so that it replays exactly.
func (p *Policy) limitsOutput(s *fold.State) bool { return p.currentBudgets || s.RulesVersion() != 1 }

// outputLimit is the limit that a budget puts on the next reply. Concurrent children each get an equal part of what is
// left.
func (l *limit) outputLimit(u *budgetUsage, used int64) eventlog.OutputLimit {
	if l.rates == nil || !u.limitsOutput {
		return eventlog.OutputLimit{}
	}
	call, guessed := u.nextCall()
	if !guessed {
		return eventlog.OutputLimit{}
	}
	return eventlog.OutputLimit{Tokens: call.Limit(l.rates(u), (l.max-used)/u.concurrency()), Control: l.control, Reason: l.reason}
}

// LowerLimit returns the lower of two limits on a reply, or the first if they are equal. Zero tokens is no limit.
func LowerLimit(a, b eventlog.OutputLimit) eventlog.OutputLimit {
	if b.Tokens > 0 && (a.Tokens == 0 || b.Tokens < a.Tokens) {
		return b
	}
	return a
}
