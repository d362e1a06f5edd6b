package runtime

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Result is where a session stands when it has nothing more to do by itself.
// A session that stopped or failed is a Result, not an error: check Status.
type Result struct {
	Status projector.Status
	// StopReason is empty while the session waits or is paused. Detail is what a control, a person or the model's error said.
	StopReason eventlog.StopReason
	Detail     string
	// Text is the model's answer, if its answer is what ended the work.
	Text string
	// Value is the arguments, as JSON text, of the call to a tool that [Submits] or [Stops], if that ended it.
	Value   string
	Pending []projector.Pending
	// Turns and Spend are those of the whole session so far, without its children: see [projector.Descendants].
	Turns int
	Spend projector.Spend
}

// Send adds a user message to a session, which it starts if the id is new, and waits until the session
// has answered, stopped, or must wait for a person. A message sent during a turn is heard in the next.
//
// When ctx ends, the wait stops and the session goes on; the message may have been recorded, so send it with
// [Once] to be able to retry. If another runtime is driving the session, the error is an [eventlog.ErrBusy], unless this one is [Dispatched].
func (rt *Runtime) Send(ctx context.Context, session, text string, options ...SendOption) (Result, error) {
	m, err := rt.message(text, options)
	if err != nil {
		return Result{}, err
	}
	if rt.dispatched {
		from, err := rt.postAny(ctx, session, m)
		if err != nil {
			return Result{}, err
		}
		return rt.observe(ctx, session, from)
	}
	l := &listener{answered: make(chan struct{})}
	req := newRequest(func(s *fold.State) ([]eventlog.Event, error) {
		l.from = m.placeIn(s)
		return rt.startOr(m)(s)
	})
	req.listener = l
	d, err := rt.submit(ctx, session, req)
	if err != nil {
		return Result{}, err
	}
	return d.await(ctx, l)
}

// startOr is the input of a message, to a session that may be new.
func (rt *Runtime) startOr(m *message) inputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		if s.Head().Seq > 0 {
			return m.events(s)
		}
		if err := rt.checkNewID(s.Session()); err != nil {
			return nil, err
		}
		return rt.start(m), nil
	}
}

// start is the events that begin a session with a message.
func (r *role) start(m *message) []eventlog.Event {
	events := []eventlog.Event{{Body: &eventlog.Started{
		Agent: r.agent.Name, Setup: r.setup, Policy: r.agent.Policy.String(),
		Goal: m.goal, Criteria: m.criteria, Constraints: m.constraints, Labels: m.labels,
	}}}
	if brief := controls.GoalMessage(m.goal, m.criteria, m.constraints); brief != "" {
		events = append(events, eventlog.Event{Body: &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: eventlog.Text(brief), Pinned: true}})
	}
	return append(events, m.spoken())
}

// Post is [Runtime.Send] without the wait: it returns once the message is durable, whoever drives the session.
func (rt *Runtime) Post(ctx context.Context, session, text string, options ...SendOption) error {
	m, err := rt.message(text, options)
	if err != nil {
		return err
	}
	if !rt.dispatched {
		if _, err = rt.submit(ctx, session, newRequest(rt.startOr(m))); !errors.Is(err, eventlog.ErrBusy) {
			return err
		}
	}
	_, err = rt.postAny(ctx, session, m)
	return err
}

// Post adds a user message to a session that has started. The model hears it in its next turn.
func (o *Operator) Post(ctx context.Context, session, text string, options ...SendOption) error {
	m, err := o.message(text, options)
	if err != nil {
		return err
	}
	return o.record(ctx, session, m.events)
}

// Wait drives a session if it has work to do, and returns where it then stands.
func (rt *Runtime) Wait(ctx context.Context, session string) (Result, error) {
	if rt.dispatched {
		return rt.observe(ctx, session, 0)
	}
	d, err := rt.submit(ctx, session, newRequest(noInput))
	if err != nil {
		return Result{}, err
	}
	return d.await(ctx, new(listener))
}

func resultOf(s *fold.State) Result {
	if rests := s.Rests(); s.Ended() != nil {
		return resultAt(&rests[len(rests)-1])
	}
	result := Result{Status: s.Status(), Pending: (*projector.State)(s).Pending(), Turns: s.Counts().Turns, Spend: s.Spend()}
	if paused := s.Paused(); paused != nil {
		result.Detail = paused.Message
	}
	return result
}

func resultAt(c *fold.Rest) Result {
	return Result{
		Status: fold.StatusAfter(c.Ended.Reason), StopReason: c.Ended.Reason, Detail: c.Ended.Message,
		Text: c.Answer, Value: c.Value, Turns: c.Turns, Spend: c.Spend,
	}
}
