package meter

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// maxLedgers leaves room for sessions whose clocks are wrong, so that they cannot make the meter forget the present.
const maxLedgers = 16

// ledger is what has been spent in one period. It is a fold of the sessions' events.
type ledger struct {
	period eventlog.Time // its beginning
	spent  eventlog.Money
	calls  map[string]*account // by session
}

// account tracks one session's model calls in a period. asked and seq are the event that started its latest call, and
// paid is the number of the latest request that has been charged.
type account struct {
	asked eventlog.ModelAsked
	seq   uint64
	paid  int
	// longest is the most output that a reply of the session's has reported in this period.
	longest int64
}

// Period returns the start of the cost period that contains a time, or zero if cost is not limited. Periods are counted
// from the Unix epoch.
func (m *Meter) Period(at eventlog.Time) eventlog.Time {
	if m == nil || m.limits.Cost == nil {
		return 0
	}
	return max(at-at%eventlog.Time(eventlog.DurationOf(m.limits.Cost.Period)), min(at, 1)) // zero would mean no period
}

// ledgerAt returns the ledger for a time. If there are too many, it evicts the one that was least recently used.
func (m *Meter) ledgerAt(at eventlog.Time) *ledger {
	l := &ledger{period: m.Period(at), calls: map[string]*account{}}
	if i := slices.IndexFunc(m.ledgers, func(kept *ledger) bool { return kept.period == l.period }); i >= 0 {
		l = m.ledgers[i]
		m.ledgers = slices.Delete(m.ledgers, i, i+1)
	} else if len(m.ledgers) == maxLedgers {
		m.ledgers = slices.Delete(m.ledgers, 0, 1)
	}
	m.ledgers = append(m.ledgers, l)
	return l
}

// Observe counts the model call that an event of any session reports. Showing it the same event again changes nothing.
func (m *Meter) Observe(session string, e eventlog.Event) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		if l, a := m.accountAt(e.At, session); a != nil && e.Seq > a.seq {
			if b.Request > a.asked.Request {
				m.chargeUnreported(l, a, nil, 0)
			}
			a.asked, a.seq = *b, e.Seq
		}
	case *eventlog.Ended, *eventlog.Claimed: // a call that was in flight has been abandoned
		if l, a := m.accountAt(e.At, session); a != nil && e.Seq > a.seq {
			m.chargeUnreported(l, a, nil, 0)
		}
	case *eventlog.ModelReplied:
		m.answered(e.At, session, answer{b, outputOf(b), false})
	case *eventlog.ModelFailed:
		usage := b.Usage
		if usage == nil && !b.Begun {
			usage = new(eventlog.Usage)
		}
		paid := &eventlog.ModelReplied{Request: b.Request, Model: b.Model, Usage: usage, Cost: b.Cost}
		m.answered(e.At, session, answer{paid, b.Streamed, b.Begun})
	}
}

// accountAt returns a session's account in the period of a time, or nil if cost is not limited.
func (m *Meter) accountAt(at eventlog.Time, session string) (*ledger, *account) {
	if m.Period(at) == 0 {
		return nil, nil
	}
	l := m.ledgerAt(at)
	if l.calls[session] == nil {
		l.calls[session] = new(account)
	}
	return l, l.calls[session]
}

// answer is how a model call ended.
type answer struct {
	*eventlog.ModelReplied
	// seen is our count of the output, for a call that may not have reported it.
	seen     int
	brokeOff bool
}

func outputOf(reply *eventlog.ModelReplied) int {
	if reply.Usage != nil {
		return 0
	}
	return tokencount.Content(reply.Content)
}

// chargeUnreported charges an estimate for a call that may have been billed, and has not reported its usage.
func (m *Meter) chargeUnreported(l *ledger, a *account, reported *eventlog.Usage, seen int) {
	if a.asked.Request <= a.paid {
		return
	}
	usage := eventlog.Usage{Output: allowance.Unreported(int64(seen), a.longest, a.asked.MaxOutput, a.asked.Limit.Tokens)}
	if reported == nil {
		usage.Input = int64(a.asked.Estimate)
	}
	cost, _ := m.policy.Cost(a.asked.Model, usage)
	a.paid, l.spent = a.asked.Request, l.spent+cost
}

func (m *Meter) answered(at eventlog.Time, session string, ans answer) {
	m.settle(at, session, ans.Request, ans.Usage)
	l, a := m.accountAt(at, session)
	if a == nil || ans.Request <= a.paid {
		return
	}
	if ans.Usage == nil || ans.brokeOff && ans.Usage.Output == 0 {
		m.chargeUnreported(l, a, ans.Usage, ans.seen)
	}
	if ans.Usage == nil {
		return
	}
	a.paid, a.longest, l.spent = ans.Request, max(a.longest, ans.Usage.Output), l.spent+paidFor(m.policy, ans.ModelReplied)
}

// paidFor prices a reply by the policy, or else by the recorded cost, or else by the built-in prices.
func paidFor(p *controls.Policy, reply *eventlog.ModelReplied) (total eventlog.Money) {
	if cost, err := p.CostOfReply(reply, nil); err == nil {
		return cost
	} else if reply.Cost != nil {
		return *reply.Cost
	}
	for used := range reply.Uses {
		cost, err := p.Cost(used.Model, used.Usage)
		if err != nil { // it may be only a cache price that is missing
			cost, _ = p.Cost(used.Model, eventlog.Usage{Input: used.Input, Output: used.Output})
		}
		total += cost
	}
	return total
}

// CheckPrice returns an error if the policy limits the cost of all sessions, and has no price for a call.
func CheckPrice(p *controls.Policy, need Need) (err error) {
	if limits := p.System(); limits != nil && limits.Cost != nil && need.Call == "" {
		_, err = p.Cost(need.Model, need.Usage)
	}
	return err
}

// afford returns the money to set aside for a call, which is its cost at worst. The call waits while the calls in
// flight may leave less than that. If its worst case is more than the period has left, it takes all that is left, and
// output is the longest reply that this pays for.
func (m *Meter) afford(now eventlog.Time, need *Need) (cost eventlog.Money, output int, _ *eventlog.Throttled) {
	limits := m.limits
	if limits.Cost == nil {
		return 0, 0, nil
	}
	if err := CheckPrice(m.policy, *need); err != nil {
		return 0, 0, &eventlog.Throttled{Control: controls.ControlCost, Refused: true, Message: "The limit cannot be kept: " + err.Error() + "."}
	}
	call, rates := need.call(), m.policy.WorstRates(need.Model, need.call())
	l, most, least := m.ledgerAt(now), limits.Cost.Max, eventlog.Money(call.Least(rates))
	if l.spent >= most || l.spent+least > most {
		return 0, 0, &eventlog.Throttled{
			Control: controls.ControlCost, Until: l.period.Add(eventlog.DurationOf(limits.Cost.Period)),
			Refused: least > most || !limits.HasWait, // a wait of hours must be asked for
			Message: fmt.Sprintf("All sessions together have used %s of %s in this period of %s, and the next call would take about %s.",
				phrase.Dollars(l.spent), phrase.Dollars(most), limits.Cost.PeriodText, phrase.RoundedDollars(least)),
		}
	}
	left := most - l.spent
	if cost = eventlog.Money(call.Most(rates, allowance.Longest(need.MaxOutput, need.Limit))); cost > left {
		cost, output = left, call.Limit(rates, int64(left))
	}
	for session, r := range m.reservations {
		if session != need.Session {
			left -= r.cost
		}
	}
	if m.fits(left, cost, need.Session) {
		return cost, output, nil
	}
	m.awaitingCost[need.Session] = need.Wake
	message := "The calls in flight may use up what is left of " + phrase.Dollars(most) + " in this period."
	return 0, 0, &eventlog.Throttled{Control: controls.ControlCost, Message: message}
}

// Limit returns the limit on the reply to a model call that has just been admitted. That is the limit that the call
// has, or what the period's money pays for if that is lower.
func (m *Meter) Limit(session string, has eventlog.OutputLimit) eventlog.OutputLimit {
	if m == nil {
		return has
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.reservations[session]; r != nil {
		return controls.LowerLimit(has, eventlog.OutputLimit{Tokens: r.output, Control: controls.ControlCost, Reason: eventlog.StopSystemLimit})
	}
	return has
}

// release frees the money that was set aside for a call, and wakes the sessions that wait for money.
func (m *Meter) release(r *reservation) {
	if r != nil && r.cost > 0 {
		r.cost = 0
		m.wakeAwaitingCost()
	}
}

func (m *Meter) wakeAwaitingCost() {
	for _, waiting := range m.awaitingCost {
		wake(waiting)
	}
}
