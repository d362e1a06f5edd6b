package policy

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// maxLedgers leaves room for sessions whose clocks are wrong, so that they cannot make the meter forget the present.
const maxLedgers = 16

// ledger is what has been spent in one period. It is a fold of the sessions' events.
type ledger struct {
	period eventlog.Time // its beginning
	spent  eventlog.Money
	calls  map[string]*account // by session
}

// account is a session's latest model call, with the event that asked for it, and the latest that has been paid for.
type account struct {
	asked eventlog.ModelAsked
	seq   uint64
	paid  int
}

// Period is when the period began whose cost is limited at a time, or zero if none is. Periods are counted from the Unix epoch.
func (m *Meter) Period(at eventlog.Time) eventlog.Time {
	if m == nil || m.policy.file.System.Cost == nil {
		return 0
	}
	return max(at-at%eventlog.Time(eventlog.For(m.policy.file.System.Cost.Per.duration())), min(at, 1)) // the first period is one too
}

// ledgerAt keeps the ledgers in the order of their last use, and lets the first go.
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

// Observe takes an event of any session's, and counts the model call that it tells of, however often it is shown.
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
				m.presume(l, a)
			}
			a.asked, a.seq = *b, e.Seq
		}
	case *eventlog.Ended, *eventlog.Claimed: // whatever was awaited is given up on
		if l, a := m.accountAt(e.At, session); a != nil && e.Seq > a.seq {
			m.presume(l, a)
		}
	case *eventlog.ModelReplied:
		m.answered(e.At, session, b.Request, b.Model, b.Usage, b.Cost)
	case *eventlog.ModelFailed:
		usage := b.Usage
		if usage == nil && !b.Begun {
			usage = new(eventlog.Usage)
		}
		m.answered(e.At, session, b.Request, b.Model, usage, b.Cost)
	}
}

// accountAt is nil if no cost is limited.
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

// presume charges a call that has had no answer, and may have been billed, with its estimated input.
func (m *Meter) presume(l *ledger, a *account) {
	if a.asked.Request > a.paid {
		cost, _ := m.policy.Cost(a.asked.Model, eventlog.Usage{Input: int64(a.asked.Estimate)})
		a.paid, l.spent = a.asked.Request, l.spent+cost
	}
}

// answered goes by the policy's prices, and else by the recorded cost.
func (m *Meter) answered(at eventlog.Time, session string, request int, model string, usage *eventlog.Usage, recorded *eventlog.Money) {
	m.settle(at, session, request, usage)
	l, a := m.accountAt(at, session)
	if a == nil || request <= a.paid {
		return
	}
	if usage == nil {
		m.presume(l, a)
		return
	}
	cost, err := m.policy.Cost(model, *usage)
	if err != nil && recorded != nil {
		cost = *recorded
	} else if err != nil { // it may be only a cache price that is missing
		cost, _ = m.policy.Cost(model, eventlog.Usage{Input: usage.Input, Output: usage.Output})
	}
	a.paid, l.spent = request, l.spent+cost
}

// CanMeter returns an error if the policy limits the cost of all sessions, and cannot price a call.
func (p *Policy) CanMeter(need Need) (err error) {
	if limits := p.file.System; limits != nil && limits.Cost != nil && need.Call == "" {
		_, err = p.Cost(need.Model, need.Usage)
	}
	return err
}

// afford returns what a call is expected to cost, unless that is more than is left, or than the calls in flight may leave.
func (m *Meter) afford(now eventlog.Time, need *Need) (eventlog.Money, *eventlog.Throttled) {
	limits := m.policy.file.System
	if limits.Cost == nil {
		return 0, nil
	}
	cost, err := m.policy.Cost(need.Model, need.Usage)
	if err != nil {
		return 0, &eventlog.Throttled{Control: controlCost, Refused: true, Message: "The limit cannot be kept: " + err.Error() + "."}
	}
	l, most := m.ledgerAt(now), eventlog.USD(min(*limits.Cost.USD, maxDollars))
	if l.spent >= most || l.spent+cost > most {
		return 0, &eventlog.Throttled{
			Control: controlCost, Until: l.period.Add(eventlog.For(limits.Cost.Per.duration())),
			Refused: cost > most || limits.Wait == "", // nobody would expect a wait of hours unasked
			Message: fmt.Sprintf("All sessions together have used %s of %s in this period of %s, and the next call would take about %s.",
				dollars(int64(l.spent)), dollars(int64(most)), limits.Cost.Per, dollars(int64(cost))),
		}
	}
	left := most - l.spent
	for session, t := range m.tickets {
		if session != need.Session {
			left -= t.cost
		}
	}
	if m.leaves(left, cost, need.Session) {
		return cost, nil
	}
	m.awaitingCost[need.Session] = need.Wake
	return 0, &eventlog.Throttled{Control: controlCost, Message: "The calls in flight may use up what is left of " + dollars(int64(most)) + " in this period."}
}

// release gives up what was set aside for a call, and has those who wait for that look again.
func (m *Meter) release(t *ticket) {
	if t != nil && t.cost > 0 {
		t.cost = 0
		m.wakeAwaitingCost()
	}
}

func (m *Meter) wakeAwaitingCost() {
	for _, waiting := range m.awaitingCost {
		wake(waiting)
	}
}
