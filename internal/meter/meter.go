package meter

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/phrase"
)

// Meter keeps a policy's limits on all sessions together. It has no clock, so a backtest can run one on recorded times.
// It is safe for concurrent use, and the nil Meter has no limits.
type Meter struct {
	policy *controls.Policy
	limits *controls.System

	mu                              sync.Mutex
	sessions, modelCalls, toolCalls slots
	buckets                         []bucket
	tickets                         map[string]*ticket // by session
	ledgers                         []*ledger
	awaitingCost                    map[string]chan<- struct{}
	others                          *others // nil unless it is shared
}

// New returns a meter on which nothing is in use, or nil if the policy has no limits on all sessions.
func New(p *controls.Policy) *Meter {
	limits := p.System()
	if limits == nil {
		return nil
	}
	m := &Meter{policy: p, limits: limits, tickets: map[string]*ticket{}, awaitingCost: map[string]chan<- struct{}{}}
	m.sessions.limit, m.modelCalls.limit, m.toolCalls.limit = limits.Sessions, limits.ModelCalls, limits.ToolCalls
	for _, r := range limits.Rates {
		m.buckets = append(m.buckets, newBucket(r))
	}
	return m
}

// ticket is what has been set aside for one model call, so that asking again costs nothing more.
type ticket struct {
	request int
	model   string
	tokens  int64
	ready   eventlog.Time  // by the rates
	limit   string         // the rate that it waits for
	cost    eventlog.Money // at worst
	output  int            // the limit on its reply, if the period's money sets one
	settled bool
	seen    bool // the meter knows of all that other processes had asked for before it
}

// Admit takes what a call needs and returns nil, or else says why the session must wait, or is refused.
// Those who wait are served in order. It may be asked again about the same call.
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
		m.bound(t, now, &need)
	}
	for control, s := range map[string]*slots{
		controls.ControlSessions: &m.sessions, controls.ControlModelCalls: &m.modelCalls, controls.ControlToolCalls: &m.toolCalls,
	} {
		if t == nil || t.Refused || t.Control != control {
			s.leaveLine(need.Session)
		}
	}
	return t
}

// bound refuses a wait that would be too long. A session with a call of its own in flight needs only to wait for that.
func (m *Meter) bound(t *eventlog.Throttled, now eventlog.Time, need *Need) {
	if last := m.policy.WaitEnds(cmp.Or(need.Since, now)); last != 0 && need.ToolCalls <= 1 {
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
	t := m.tickets[need.Session]
	if t != nil && t.request != need.Request { // the next call goes to the back of the line
		m.dropTicket(need.Session)
		t = nil
	}
	cost, output, throttled := m.afford(now, need)
	if throttled != nil {
		m.modelCalls.hold(need.Session, 0)
		return throttled
	}
	// The rates are drawn on only when there is a place, or the calls that had waited for one would all go at once.
	if (t == nil || t.ready <= now) && !m.modelCalls.take(need, 1) {
		m.dropTicket(need.Session)
		return full(controls.ControlModelCalls, "model calls", &m.modelCalls)
	}
	if t == nil {
		t = m.newTicket(now, need)
	}
	if t.ready > now {
		m.modelCalls.hold(need.Session, 0)
		return &eventlog.Throttled{Control: controls.ControlRates, Until: t.ready, Message: "The limit of " + t.limit + " is reached."}
	}
	t.cost, t.output = cost, output
	return nil
}

func (m *Meter) dropTicket(session string) {
	m.release(m.tickets[session])
	delete(m.tickets, session)
	m.modelCalls.hold(session, 0)
}

// SetUse says what a session holds now. What it no longer does is free for others.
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
		m.release(m.tickets[session])
	}
	m.modelCalls.hold(session, modelCalls)
	m.toolCalls.hold(session, use.ToolCalls)
	if use.ModelCall || use.ToolCalls > 0 {
		m.sessions.hold(session, 1)
	} else if !use.Working {
		m.sessions.hold(session, 0)
		delete(m.tickets, session)
	}
	if !use.Waiting {
		delete(m.awaitingCost, session)
		for _, s := range []*slots{&m.sessions, &m.modelCalls, &m.toolCalls} {
			s.leaveLine(session)
		}
	}
}
