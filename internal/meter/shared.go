package meter

import (
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
)

const (
	// unseenShare is the part of what is left that a process may set aside before it has seen what the others did meanwhile.
	unseenShare = 16
	// callLife is when a call elsewhere is taken to have been abandoned.
	callLife = 10 * time.Minute
)

// others is what a meter knows of the processes that share its limit on cost.
type others struct {
	calls map[string]datedCost // by session
	// unseen is this process's own calls that were answered before it had caught up with them.
	unseen map[modelCall]datedCost
	// sighted is its own calls that the log has told of in the round under way.
	sighted []modelCall
}

type datedCost struct {
	cost eventlog.Money
	at   eventlog.Time
}

type modelCall struct {
	session string
	request int
}

// Share has the meter allow for the model calls that other processes have in flight, and may be about to make.
func (m *Meter) Share() {
	if m != nil {
		m.others = &others{calls: map[string]datedCost{}, unseen: map[modelCall]datedCost{}}
	}
}

// Sight is [Meter.Observe] for an event that the log has told of.
func (m *Meter) Sight(session string, e eventlog.Event) {
	if m.Observe(session, e); m == nil || m.others == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.others
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		call := modelCall{session, b.Request}
		if _, answered := o.unseen[call]; answered || m.ticketOf(call) != nil {
			o.sighted = append(o.sighted, call)
			return
		}
		elsewhere := allowance.Call{Input: int64(b.Estimate), Guessed: int64(b.Estimate)} // the event does not say how much is
		cost := elsewhere.Most(m.policy.WorstRates(b.Model, elsewhere), allowance.Longest(b.MaxOutput, b.Limit.Tokens))
		o.calls[session] = datedCost{eventlog.Money(cost), e.At}
		return
	case *eventlog.ModelReplied, *eventlog.ModelFailed, *eventlog.Claimed, *eventlog.Ended:
		delete(o.calls, session)
	default:
		return
	}
	m.wakeAwaitingCost()
}

// CaughtUp says that the meter has been shown all that any process had stored before the events that it has sighted.
func (m *Meter) CaughtUp() {
	if m == nil || m.others == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, call := range m.others.sighted {
		if delete(m.others.unseen, call); m.ticketOf(call) != nil {
			m.ticketOf(call).seen = true
		}
	}
	if len(m.others.sighted) > 0 {
		m.others.sighted = nil
		m.wakeAwaitingCost()
	}
}

func (m *Meter) ticketOf(call modelCall) *ticket {
	if t := m.tickets[call.session]; t != nil && t.request == call.request {
		return t
	}
	return nil
}

// Expire forgets the calls of which no more will be heard. A shared meter needs it now and then.
func (m *Meter) Expire(now eventlog.Time) {
	if m == nil || m.others == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.others.calls, func(_ string, c datedCost) bool { return now.Sub(c.at).Duration() > callLife })
	maps.DeleteFunc(m.others.unseen, func(_ modelCall, c datedCost) bool { return now.Sub(c.at).Duration() > callLife })
	m.wakeAwaitingCost()
}

// leaves reports whether a session's call fits into what is left after this process's own calls in flight.
func (m *Meter) leaves(left, cost eventlog.Money, session string) bool {
	if m.others == nil {
		return cost <= left
	}
	var unseen eventlog.Money
	for other, c := range m.others.calls {
		if other != session {
			left -= c.cost
		}
	}
	for other, t := range m.tickets {
		if other != session && !t.seen {
			unseen += t.cost
		}
	}
	for _, c := range m.others.unseen {
		unseen += c.cost
	}
	return cost <= left && (unseen == 0 || unseen+cost <= left/unseenShare)
}
