package policy

import (
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

const (
	// unseenShare is the part of what is left that a process may set aside before it has seen what the others did meanwhile.
	// So this many can spend at once, and go past the limit by no more than a call each.
	unseenShare = 16
	// callLife is when a call elsewhere is taken to have been abandoned.
	callLife = 10 * time.Minute
)

// others is what a meter knows of the processes that share its limit on cost.
type others struct {
	calls map[string]callElsewhere // by session
	// These give the size of a usual reply.
	output, replies int64
}

type callElsewhere struct {
	cost  eventlog.Money
	asked eventlog.Time
}

// Share has the meter allow for the model calls that other processes have in flight, and may be about to make.
func (m *Meter) Share() {
	if m != nil {
		m.others = &others{calls: map[string]callElsewhere{}}
	}
}

// Sight is [Meter.Observe] for an event that the log has told of. Whatever any process had stored before it has then been told of too.
func (m *Meter) Sight(session string, e eventlog.Event) {
	if m.Observe(session, e); m == nil || m.others == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.others
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		if t := m.tickets[session]; t != nil && t.request == b.Request {
			t.sighted = true
			break
		}
		cost, _ := m.policy.Cost(b.Model, eventlog.Usage{Input: int64(b.Estimate), Output: o.output / max(o.replies, 1)})
		o.calls[session] = callElsewhere{cost, e.At}
		return
	case *eventlog.ModelReplied:
		if delete(o.calls, session); b.Usage != nil {
			o.output, o.replies = o.output+b.Usage.Output, o.replies+1
		}
	case *eventlog.ModelFailed, *eventlog.Claimed, *eventlog.Ended:
		delete(o.calls, session)
	default:
		return
	}
	m.wakeAwaitingCost()
}

// Expire forgets the calls elsewhere that will have no answer. A shared meter needs it now and then.
func (m *Meter) Expire(now eventlog.Time) {
	if m == nil || m.others == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.others.calls, func(_ string, c callElsewhere) bool { return now.Sub(c.asked).Duration() > callLife })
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
		if other != session && !t.sighted {
			unseen += t.cost
		}
	}
	return cost <= left && (unseen == 0 || unseen+cost <= left/unseenShare)
}
