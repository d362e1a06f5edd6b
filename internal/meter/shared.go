package meter

import (
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
)

const (
	// unseenShare limits what a process may set aside before it has seen what the others did meanwhile: one part in so
	// many of what is left.
	unseenShare = 16
	// callTimeout is how long another process's call may go unanswered before it is assumed to be abandoned.
	callTimeout = 10 * time.Minute
)

// peers is what a meter knows of the processes that share its limit on cost.
type peers struct {
	calls map[string]datedCost // by session
	// unseen has this process's calls that were answered before it had read the log up to them.
	unseen map[modelCall]datedCost
	// stored has this process's calls that it has read back from the log since the last CaughtUp.
	stored []modelCall
	// eager lets this process set aside all that is left, without waiting to see what the others did meanwhile.
	eager bool
}

type datedCost struct {
	cost eventlog.Money
	at   eventlog.Time
}

type modelCall struct {
	session string
	request int
}

// Share makes the meter allow for the model calls that other processes have in flight, or may be about to make.
func (m *Meter) Share() {
	if m != nil {
		m.peers = &peers{calls: map[string]datedCost{}, unseen: map[modelCall]datedCost{}}
	}
}

// ShareEagerly is [Meter.Share] for a process that usually has the log to itself. It allows for the calls of others that
// it has seen, and never holds a call back for those that it has yet to see.
func (m *Meter) ShareEagerly() {
	if m.Share(); m != nil {
		m.peers.eager = true
	}
}

// ObserveStored is [Meter.Observe] for an event that was read from the log, which another process may have written.
func (m *Meter) ObserveStored(session string, e eventlog.Event) {
	if m.Observe(session, e); m == nil || m.peers == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.peers
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		call := modelCall{session, b.Request}
		if _, answered := o.unseen[call]; answered || m.reservationOf(call) != nil {
			o.stored = append(o.stored, call)
			return
		}
		elsewhere := allowance.Call{Input: int64(b.Estimate), Guessed: int64(b.Estimate)} // the event does not say how much of the estimate is a guess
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

// CaughtUp tells the meter that it has been shown everything that any process stored before the events that it has seen
// from the log.
func (m *Meter) CaughtUp() {
	if m == nil || m.peers == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, call := range m.peers.stored {
		if delete(m.peers.unseen, call); m.reservationOf(call) != nil {
			m.reservationOf(call).seen = true
		}
	}
	if len(m.peers.stored) > 0 {
		m.peers.stored = nil
		m.wakeAwaitingCost()
	}
}

func (m *Meter) reservationOf(call modelCall) *reservation {
	if r := m.reservations[call.session]; r != nil && r.request == call.request {
		return r
	}
	return nil
}

// Expire forgets the calls that seem to be abandoned. Call it from time to time on a shared meter.
func (m *Meter) Expire(now eventlog.Time) {
	if m == nil || m.peers == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.peers.calls, func(_ string, c datedCost) bool { return now.Sub(c.at).Duration() > callTimeout })
	maps.DeleteFunc(m.peers.unseen, func(_ modelCall, c datedCost) bool { return now.Sub(c.at).Duration() > callTimeout })
	m.wakeAwaitingCost()
}

// KeepOnly forgets the calls of other processes, except in the sessions that are still driven. It is for a log that can
// tell at once that a process has died.
func (m *Meter) KeepOnly(driven func(session string) bool) {
	if m == nil || m.peers == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := len(m.peers.calls)
	if maps.DeleteFunc(m.peers.calls, func(session string, _ datedCost) bool { return !driven(session) }); len(m.peers.calls) < before {
		m.wakeAwaitingCost()
	}
}

// fits reports whether a session's call fits into what is left after this process's own calls in flight.
func (m *Meter) fits(left, cost eventlog.Money, session string) bool {
	if m.peers == nil {
		return cost <= left
	}
	var unseen eventlog.Money
	for other, c := range m.peers.calls {
		if other != session {
			left -= c.cost
		}
	}
	for other, r := range m.reservations {
		if other != session && !r.seen {
			unseen += r.cost
		}
	}
	for _, c := range m.peers.unseen {
		unseen += c.cost
	}
	return cost <= left && (m.peers.eager || unseen == 0 || unseen+cost <= left/unseenShare)
}
