package commit

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Host is what a [Pending] append needs from outside the session's state.
type Host interface {
	// Observe is shown each event just before it is applied.
	Observe(e eventlog.Event)
	// Intercept returns an input to record in place of a decision, as when a limit on all sessions keeps a call from
	// starting. It returns nil to let the decision stand.
	Intercept(decision eventlog.Decision) (eventlog.Input, error)
	// Answer is asked when there is nothing to decide. It returns an input that can be had at once, such as a hook's
	// verdict, or false if the session must wait.
	Answer() (eventlog.Event, bool)
}

// Pending is an append that is being built. Its events are already applied to the state, so if the append is not
// stored, the caller must discard that state.
type Pending struct {
	// Decisions are those whose effects are to start once the append is stored. Ended is set if the session ended
	// within this append, and then Decisions has only those that came after the end.
	Decisions []eventlog.Decision
	Ended     bool

	host    Host
	masker  *secret.Masker
	state   *fold.State
	after   eventlog.Head // where the session stood before the first event
	at      eventlog.Time
	records []eventlog.Record
}

// Begin starts an append to the session whose state is s. Its events have the time now, unless an input has a later one.
func Begin(s *fold.State, now eventlog.Time, masker *secret.Masker, host Host) *Pending {
	const usualEvents = 4
	return &Pending{
		host: host, masker: masker, state: s, after: s.Head(), at: now,
		records: make([]eventlog.Record, 0, usualEvents), Decisions: make([]eventlog.Decision, 0, usualEvents),
	}
}

// Now is the time of the events that are being added.
func (p *Pending) Now() eventlog.Time { return p.at }

// Records are the events so far, as they will be stored.
func (p *Pending) Records() []eventlog.Record { return p.records }

// Add seals an event and applies it as it will be read back. So the live state is the fold of the log by construction,
// and shares no memory with a model or a tool.
func (p *Pending) Add(e eventlog.Event) error {
	p.at = max(p.at, e.At)
	e.At = p.at
	record, e, err := Seal(p.masker, p.state.Session(), p.state.Head(), e)
	if err != nil {
		return err
	}
	p.records = append(p.records, record)
	p.host.Observe(e)
	switch body := e.Body.(type) {
	case *eventlog.Ended:
		p.Decisions, p.Ended = nil, true
	case eventlog.Decision:
		p.Decisions = append(p.Decisions, body)
	}
	return p.state.Apply(e)
}

// Decide adds decisions until the session must wait for an input. The loop ends, because each decision or answer moves
// the turn or one of its calls a step on, and none moves it back.
func (p *Pending) Decide(policy *controls.Policy) (err error) {
	for err == nil {
		if decisions := decide.Next(p.state, policy); len(decisions) > 0 {
			err = p.addUntilIntercepted(decisions)
		} else if answer, ok := p.host.Answer(); ok {
			err = p.Add(answer)
		} else {
			break
		}
	}
	return err
}

// addUntilIntercepted stops at the first decision that the host intercepts. The rest are made again in the light of
// that input.
func (p *Pending) addUntilIntercepted(decisions []eventlog.Decision) error {
	for _, decision := range decisions {
		instead, err := p.host.Intercept(decision)
		if err != nil {
			return err
		}
		if instead != nil {
			return p.Add(eventlog.Event{Body: instead})
		}
		if err := p.Add(eventlog.Event{Body: decision}); err != nil {
			return err
		}
	}
	return nil
}

// Store makes the append durable. Its errors are those of the function [Store].
func (p *Pending) Store(ctx context.Context, log eventlog.Log) error {
	return Store(ctx, log, p.state.Session(), p.after, p.records)
}
