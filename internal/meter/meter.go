package meter

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/phrase"
)

// Meter enforces a policy's limits on all sessions together. It is safe for concurrent use. A nil Meter has no limits.
type Meter struct {
	policy *controls.Policy
	limits *controls.System

	mu                              sync.Mutex
	sessions, modelCalls, toolCalls slots
	buckets                         []bucket
	reservations                    map[string]*reservation // by session
	ledgers                         []*ledger
	awaitingCost                    map[string]chan<- struct{}
	peers                           *peers // nil unless it is shared
}

// New returns a meter on which nothing is in use, or nil if the policy has no limits on all sessions.
func New(p *controls.Policy) *Meter {
	if p == nil || p.System() == nil {
		return nil
	}
	limits := p.System()
	m := &Meter{policy: p, limits: limits, reservations: map[string]*reservation{}, awaitingCost: map[string]chan<- struct{}{}}
	m.sessions.limit, m.modelCalls.limit, m.toolCalls.limit = limits.Sessions, limits.ModelCalls, limits.ToolCalls
	for _, r := range limits.Rates {
		m.buckets = append(m.buckets, newBucket(r))
	}
	return m
}

// reservation is what has been set aside for one model call. It is kept so that asking again about that call takes
// nothing more.
type reservation struct {
	request int
	model   string
	tokens  int64
	ready   eventlog.Time  // when the rates allow the call
	limit   string         // the rate that it waits for
	cost    eventlog.Money // at worst
	output  int            // the limit on its reply, if the period's money sets one
	settled bool
	seen    bool // the meter has seen every call that other processes stored before this one
}

// Admit reserves what a call needs and returns nil, or else says why the session must wait or is refused. Sessions that
// wait are served in order. Admit may be called again for the same call.
func (m *Meter) Admit(now eventlog.Time, need Need) *eventlog.Throttled {
	if m == nil || need.Free {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.awaitingCost, need.Session)
	t := m.admit(now, &need)
	if t != nil {
		t.Call = need.Call
		m.limitWait(t, now, &need)
	}
	for control, s := range map[string]*slots{
		controls.ControlSessions: &m.sessions, controls.ControlModelCalls: &m.modelCalls, controls.ControlToolCalls: &m.toolCalls,
	} {
		if t == nil || t.Refused || t.Control != control {
			s.leaveQueue(need.Session)
		}
	}
	return t
}

// limitWait refuses a session that would wait longer than the policy allows. A session that has a tool call of its own
// running is never refused for that, since it needs only to wait for that call.
func (m *Meter) limitWait(t *eventlog.Throttled, now eventlog.Time, need *Need) {
	if last := m.policy.WaitDeadline(cmp.Or(need.Since, now)); last != 0 && need.ToolCalls <= 1 {
		t.Until = cmp.Or(t.Until, last)
		t.Refused = t.Refused || now >= last || t.Until > last
	}
	if t.Refused {
		t.Until = 0
	}
}

func (m *Meter) admit(now eventlog.Time, need *Need) *eventlog.Throttled {
	full := func(control, what string, s *slots) *eventlog.Throttled {
		return &eventlog.Throttled{Control: control, Message: fmt.Sprintf("The limit of %s at once is reached.", phrase.Count(s.limit, what))}
	}
	if !m.sessions.take(need, 1) {
		return full(controls.ControlSessions, "sessions", &m.sessions)
	}
	if need.Call != "" {
		m.modelCalls.hold(need.Session, 0)
		if !m.toolCalls.take(need, need.ToolCalls) {
			return full(controls.ControlToolCalls, "tool calls", &m.toolCalls)
		}
		return nil
	}
	m.toolCalls.hold(need.Session, 0)
	r := m.reservations[need.Session]
	if r != nil && r.request != need.Request { // a new call goes to the back of the queue
		m.dropReservation(need.Session)
		r = nil
	}
	cost, output, throttled := m.afford(now, need)
	if throttled != nil {
		m.modelCalls.hold(need.Session, 0)
		return throttled
	}
	// A call draws on the rates only once it has a slot. Otherwise all the calls that had waited for a slot would start
	// at once.
	if (r == nil || r.ready <= now) && !m.modelCalls.take(need, 1) {
		m.dropReservation(need.Session)
		return full(controls.ControlModelCalls, "model calls", &m.modelCalls)
	}
	if r == nil {
		r = m.reserve(now, need)
	}
	if r.ready > now {
		m.modelCalls.hold(need.Session, 0)
		return &eventlog.Throttled{Control: controls.ControlRates, Until: r.ready, Message: "The limit of " + r.limit + " is reached."}
	}
	r.cost, r.output = cost, output
	return nil
}

func (m *Meter) dropReservation(session string) {
	m.release(m.reservations[session])
	delete(m.reservations, session)
	m.modelCalls.hold(session, 0)
}

// SetUse records what a session holds now, and frees for other sessions what it no longer holds.
func (m *Meter) SetUse(session string, use Use) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	modelCalls := 0
	if use.ModelCall {
		modelCalls = 1
	} else {
		m.release(m.reservations[session])
	}
	m.modelCalls.hold(session, modelCalls)
	m.toolCalls.hold(session, use.ToolCalls)
	if use.ModelCall || use.ToolCalls > 0 {
		m.sessions.hold(session, 1)
	} else if !use.Working {
		m.sessions.hold(session, 0)
		delete(m.reservations, session)
	}
	if !use.Waiting {
		delete(m.awaitingCost, session)
		for _, s := range []*slots{&m.sessions, &m.modelCalls, &m.toolCalls} {
			s.leaveQueue(session)
		}
	}
}
