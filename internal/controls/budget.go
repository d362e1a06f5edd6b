package controls

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

type budget struct {
	Turns           *int64       `json:"turns"`
	TurnsPerMessage *int64       `json:"turns_per_message"`
	Tokens          *int64       `json:"tokens"`
	CostUSD         *float64     `json:"cost_usd"`
	Time            durationText `json:"time"`
	ModelCalls      *int64       `json:"model_calls"`
	ToolCalls       *int64       `json:"tool_calls"`
	WarnAt          *float64     `json:"warn_at"`

	limits []limit
}

// IsZero keeps an empty budget out of the stored policy.
func (b budget) IsZero() bool { return len(b.limits) == 0 && b.WarnAt == nil }

type gate int

const (
	beforeTurn gate = iota
	beforeCall
	beforeStart // of a call, once other calls of its reply have run
)

// limit is one budget. It closes its gate once the amount used has reached max, or once what is left cannot pay for the
// next request.
type limit struct {
	control string
	gate    gate
	reason  eventlog.StopReason
	used    func(*budgetUsage) (used, next int64, err error)
	rates   func(*budgetUsage) allowance.Rates // set only for the budgets that the length of a reply affects
	show    func(int64) string
	max     int64
}

func (b *budget) Check() error {
	var nanodollars, nanoseconds *int64
	if b.CostUSD != nil {
		nanodollars = new(int64(eventlog.USD(min(*b.CostUSD, maxDollars))))
	}
	if b.Time != "" {
		nanoseconds = new(int64(b.Time.duration()))
	}
	if b.WarnAt != nil && (*b.WarnAt <= 0 || *b.WarnAt >= 1) {
		return strictyaml.InKey("warn_at", errors.New("want a fraction between 0 and 1, such as 0.8"))
	}
	b.add(b.Turns, limit{control: "turns", reason: eventlog.StopTurns, show: showCount("turns"),
		used: counted(func(u *budgetUsage) int { return u.Turns })})
	b.add(b.TurnsPerMessage, limit{control: "turns_per_message", reason: eventlog.StopTurnsPerMessage, show: showCount("turns"),
		used: counted(func(u *budgetUsage) int { return u.subject.State.Counts().TurnsSinceMessage })})
	b.add(b.Tokens, limit{control: "tokens", reason: eventlog.StopTokens, show: showCount("tokens"),
		used: tokensUsed, rates: tokenRates})
	b.add(nanodollars, limit{control: "cost_usd", reason: eventlog.StopCost, show: showDollars,
		used: moneyUsed, rates: moneyRates})
	b.add(nanoseconds, limit{control: "time", reason: eventlog.StopTime, show: showDuration, used: timeUsed})
	b.add(b.ModelCalls, limit{control: "model_calls", reason: eventlog.StopModelCalls, show: showCount("model calls"),
		used: counted(func(u *budgetUsage) int { return u.ModelCalls })})
	b.add(b.ToolCalls, limit{control: "tool_calls", gate: beforeCall, reason: eventlog.StopToolCalls, show: showCount("tool calls"),
		used: counted(func(u *budgetUsage) int { return u.ToolCalls })})
	return nil
}

func (b *budget) add(amount *int64, l limit) {
	if amount != nil {
		l.control, l.max = "budget."+l.control, *amount
		b.limits = append(b.limits, l)
	}
}

func (b *budget) limitsAt(at gate) bool {
	return slices.ContainsFunc(b.limits, func(l limit) bool { return l.appliesAt(at) })
}

// appliesAt reports whether a limit is checked at a gate. The time budget is also checked between the calls of a reply,
// since each of them takes time.
func (l *limit) appliesAt(at gate) bool {
	return l.gate == at || at == beforeStart && l.reason == eventlog.StopTime
}

// judgeBudgets checks the ancestors' budgets before the session's own. If both are spent, the ruling should name the
// ancestor's, since that is the one that must be amended.
func (p *Policy) judgeBudgets(j *Judgement, s *fold.State, tally *fold.Tally, at gate, call string) {
	before, limitsOutput := j.Ruling, p.limitsOutput(s)
	p.askAncestors(j, s, call, func(above *Policy, ancestor subject.Subject) (theirs Judgement) {
		if above.file.Budget.limitsAt(at) {
			above.judgeBudget(&theirs, budgetUsage{subject: ancestor, tally: tally, limitsOutput: limitsOutput}, at, call)
		}
		switch {
		case theirs.Ruling == nil:
		case ancestor.Share() > 1:
			theirs.Ruling.Message = fmt.Sprintf("Its share of the budget of session %s, one part in %d, allows no more.", ancestor.Session(), ancestor.Share())
		default:
			theirs.Ruling.Message += fmt.Sprintf(" The budget is that of session %s.", ancestor.Session())
		}
		return theirs
	})
	if j.Ruling == before && p.file.Budget.limitsAt(at) {
		p.judgeBudget(j, budgetUsage{subject: subject.Self(s), tally: tally, limitsOutput: limitsOutput}, at, call)
	}
}

// judgeBudget rules a stop at the first limit that is reached. A limit that cannot be measured cannot be enforced, so
// it stops the session too, unless another limit does.
func (p *Policy) judgeBudget(j *Judgement, u budgetUsage, at gate, call string) {
	var unmeasured *eventlog.Ruled
	u.policy, u.Charge = p, u.subject.Charged()
	for i := range p.file.Budget.limits {
		l := &p.file.Budget.limits[i]
		if !l.appliesAt(at) || u.subject.IsAncestor() && l.reason == eventlog.StopTurnsPerMessage {
			continue
		}
		used, next, err := l.used(&u)
		switch {
		case err != nil:
			j.Missing = append(j.Missing, MissingData{l.control, err.Error()})
			unmeasured = l.ruling(call, eventlog.VerdictStop, "The budget cannot be kept: "+err.Error()+".")
			continue
		case used >= l.max:
			j.Advice = nil
			j.add(l.ruling(call, eventlog.VerdictStop, l.describe(used)+u.unstartedNote(at)))
			return
		case used+next > l.max:
			j.Advice = nil
			j.add(l.ruling(call, eventlog.VerdictStop, l.describe(used)+" The next turn would take about "+l.estimate(next, &u)+"."))
			return
		case l.warns(p.file.Budget.WarnAt, used, next) && !l.warned(u.tally):
			j.add(l.ruling(call, eventlog.VerdictWarn, l.describe(used)))
		}
		j.Limit = LowerLimit(j.Limit, l.outputLimit(&u, used))
	}
	if unmeasured != nil {
		j.Ruling, j.FailedSafe = unmeasured, true
	}
}

func (l *limit) ruling(call string, verdict eventlog.Verdict, message string) *eventlog.Ruled {
	r := &eventlog.Ruled{Call: call, Control: l.control, Verdict: verdict, Message: message}
	if verdict == eventlog.VerdictStop {
		r.Reason = l.reason
	}
	return r
}

// estimate shows an expected amount. The first version of the rules showed money exactly.
func (l *limit) estimate(next int64, u *budgetUsage) string {
	if l.reason == eventlog.StopCost && u.limitsOutput {
		return phrase.RoundedDollars(eventlog.Money(next))
	}
	return l.show(next)
}

func (l *limit) describe(used int64) string {
	return fmt.Sprintf("Used %s of a budget of %s.", l.show(used), l.show(l.max))
}

// warns reports whether the fraction warn_at of a budget is used. It warns sooner if the turn after the next could not
// be paid for, so that a stop never comes without a warning.
func (l *limit) warns(at *float64, used, next int64) bool {
	return at != nil && (float64(used)/float64(l.max) >= *at || used+2*next > l.max)
}

func (l *limit) warned(tally *fold.Tally) bool {
	if l.reason == eventlog.StopTurnsPerMessage {
		return tally.SinceMessage[l.control] > 0
	}
	return tally.Ever[l.control] > 0
}

func showDuration(n int64) string { return time.Duration(n).Round(time.Millisecond).String() }

func showCount(units string) func(int64) string {
	return func(n int64) string { return phrase.Count(n, units) }
}

func showDollars(n int64) string { return phrase.Dollars(eventlog.Money(n)) }

// ExceededCalls returns a stop if a session has made more tool calls than its budget allows, or else nil. It is for
// whoever cannot hold a call back, and can only keep the session from going on.
func (p *Policy) ExceededCalls(s *fold.State) *eventlog.Ruled {
	for i := range p.file.Budget.limits {
		if l := &p.file.Budget.limits[i]; l.reason == eventlog.StopToolCalls && int64(s.Charged().ToolCalls) > l.max {
			return l.ruling("", eventlog.VerdictStop, l.describe(int64(s.Charged().ToolCalls)))
		}
	}
	return nil
}
