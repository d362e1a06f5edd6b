package driver

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// Result is where a session stands when it has nothing more to do by itself. runtime.Result, which is converted from
// it, describes the fields.
type Result struct {
	Status     projector.Status
	StopReason eventlog.StopReason
	Detail     string
	Text       string
	Value      string
	Pending    []projector.Pending
	Turns      int
	Spend      projector.Spend
}

// Send records a message in a session, which may be new, and waits for the answer.
func (p *Pool) Send(ctx context.Context, session string, m *operator.Message) (Result, error) {
	_, await, err := p.Ask(ctx, session, m)
	if err != nil {
		return Result{}, err
	}
	return await(ctx)
}

// Await waits for the answer to a message, or until its session is at rest.
type Await func(context.Context) (Result, error)

// Ask is the first half of [Pool.Send], and await the second. from is where the answer to the message begins.
func (p *Pool) Ask(ctx context.Context, session string, m *operator.Message) (from uint64, await Await, err error) {
	if p.dispatched {
		from, err := p.appendMessage(ctx, session, m)
		return from, p.Again(session, from), err
	}
	l := &listener{answered: make(chan struct{})}
	req := newRequest(func(s *fold.State) ([]eventlog.Event, error) {
		l.from = m.Seq(s)
		return p.messageInput(p.lifetime, m)(s)
	})
	req.listener = l
	d, err := p.submit(ctx, session, req)
	if err != nil {
		return 0, nil, err
	}
	return l.from, func(ctx context.Context) (Result, error) { return d.await(ctx, l) }, nil
}

// Again returns a new wait for the answer to the message at from, which has been recorded.
func (p *Pool) Again(session string, from uint64) Await {
	return func(ctx context.Context) (Result, error) {
		if p.dispatched {
			return p.observe(ctx, session, from)
		}
		req := newRequest(operator.NoInput)
		req.listener = &listener{from: from, answered: make(chan struct{})}
		d, err := p.submit(ctx, session, req)
		if err != nil {
			return Result{}, err
		}
		return d.await(ctx, req.listener)
	}
}

// Answer returns the result of the message at from, or if from is zero, where the session has come to rest. done is
// false if the state has neither yet. The state must not be from the middle of an append.
func (p *Pool) Answer(ctx context.Context, s *fold.State, from uint64) (result Result, done bool, err error) {
	if from > 0 {
		if end, err := p.runEndAfter(ctx, s.Session(), s.RunEnds(), from); err != nil {
			return Result{}, false, err
		} else if end != nil {
			return resultAt(end), true, nil
		}
	}
	if s.NeedsDriver() {
		return Result{}, false, nil
	}
	return resultOf(s), true, nil
}

// Post is [Pool.Send] without the wait. It succeeds even if another runtime drives the session.
func (p *Pool) Post(ctx context.Context, session string, m *operator.Message) error {
	if !p.dispatched {
		if _, err := p.submit(ctx, session, newRequest(p.messageInput(p.lifetime, m))); !errors.Is(err, eventlog.ErrBusy) {
			return err
		}
	}
	_, err := p.appendMessage(ctx, session, m)
	return err
}

// messageInput is the request that records a message, and starts the session if it is new.
func (p *Pool) messageInput(ctx context.Context, m *operator.Message) operator.InputFunc {
	return func(s *fold.State) ([]eventlog.Event, error) {
		if s.Head().Seq > 0 {
			m.ProtectKey(p.recorder.Masker.For(s.Labels()[projector.LabelTenant]))
			return m.Continue(s)
		}
		agent, err := p.resolve(ctx, s.Session(), m.Agent, fold.WithLabels(nil, m.Labels))
		if err != nil {
			return nil, err
		}
		m.ProtectKey(agent.Masker)
		return m.Start(agent.Started()), operator.CheckNewID(s.Session(), agent.Masker)
	}
}

// appendMessage records a message without driving its session. from is where the answer to it begins.
func (p *Pool) appendMessage(ctx context.Context, session string, m *operator.Message) (from uint64, err error) {
	if err := errors.Join(operator.CheckSessionID(session), context.Cause(p.lifetime)); err != nil {
		return 0, err
	}
	err = p.recorder.Append(ctx, session, func(s *fold.State) ([]eventlog.Event, error) {
		if err := p.checkOwner(s); err != nil {
			return nil, err
		}
		from = m.Seq(s)
		return p.messageInput(ctx, m)(s)
	})
	return from, err
}

// Wait drives a session if it has work to do, and returns where it then stands.
func (p *Pool) Wait(ctx context.Context, session string) (Result, error) {
	if p.dispatched {
		return p.observe(ctx, session, 0)
	}
	d, err := p.submit(ctx, session, newRequest(operator.NoInput))
	if err != nil {
		return Result{}, err
	}
	return d.await(ctx, new(listener))
}

// RecordAgent has a session record the pool's agent and its policy, even if the session has nothing to do.
// It leaves alone a session that is driven elsewhere.
func (p *Pool) RecordAgent(ctx context.Context, session string) error {
	if p.dispatched {
		return nil
	}
	req := newRequest(operator.NoInput)
	req.resumes = true
	if _, err := p.submit(ctx, p.recorder.Root(ctx, session), req); !drivenElsewhere(err) {
		return err
	}
	return nil
}

func resultOf(s *fold.State) Result {
	if runEnds := s.RunEnds(); s.Ended() != nil {
		return resultAt(&runEnds[len(runEnds)-1])
	}
	result := Result{Status: s.Status(), Pending: (*projector.State)(s).Pending(), Turns: s.Counts().Turns, Spend: s.Spend()}
	result.Text, result.Detail = s.Interim()
	if paused := s.Paused(); paused != nil {
		result.Detail = paused.Message
	}
	return result
}

func resultAt(c *fold.RunEnd) Result {
	return Result{
		Status: fold.StatusAfter(c.Ended.Reason), StopReason: c.Ended.Reason, Detail: c.Ended.Message,
		Text: c.Answer, Value: c.Value, Turns: c.Turns, Spend: c.Spend,
	}
}
