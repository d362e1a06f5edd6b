package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Result is where a session stands when it has nothing more to do by itself.
// A session that stopped or failed is a Result, not an error: check Status.
type Result struct {
	Status projector.Status
	// StopReason is empty while the session waits. Detail is what the control or the model's error said.
	StopReason eventlog.StopReason
	Detail     string
	// Text is the model's answer, if its answer is what ended the work.
	Text    string
	Pending []projector.Pending
	// Turns and Spend are those of the whole session so far.
	Turns int
	Spend projector.Spend
}

// SendOption adds something to a message.
type SendOption func(*message)

type message struct {
	content  eventlog.Content
	key      string
	goal     string
	criteria []string
	labels   map[string]string
}

// Once makes a message safe to send again: a session takes each key once, and a repeat gets the first one's result.
func Once(key string) SendOption {
	return func(m *message) {
		if key != "" {
			m.key = "message:" + strconv.Quote(key) // apart from the keys of answers, and whatever its bytes
		}
	}
}

// Attach adds an image or a file to the message.
func Attach(media eventlog.Media) SendOption {
	return func(m *message) { m.content = append(m.content, eventlog.Block{Media: &media}) }
}

// Goal records what a new session is for, and how to tell that it is done. Without it, the goal is
// the first message. It has no effect on a session that has started.
func Goal(goal string, criteria ...string) SendOption {
	return func(m *message) { m.goal, m.criteria = goal, slices.Clone(criteria) }
}

// Labels sets labels on the session, for rules to read and for commands to choose by.
func Labels(labels map[string]string) SendOption {
	return func(m *message) { m.labels = maps.Clone(labels) }
}

// Send adds a user message to a session, which it starts if the id is new, and waits until the session
// has answered, stopped, or must wait for a person. A message sent during a turn is heard in the next.
//
// When ctx ends, the wait stops and the session goes on; the message may have been recorded, so send it with
// [Once] to be able to retry. If another runtime is driving the session, the error is an [eventlog.ErrBusy].
func (rt *Runtime) Send(ctx context.Context, session, text string, options ...SendOption) (Result, error) {
	m := message{content: eventlog.Text(text)}
	for _, option := range options {
		option(&m)
	}
	if len(m.content) == 0 {
		return Result{}, errors.New("the message is empty")
	}
	if err := checkContent(m.content); err != nil {
		return Result{}, fmt.Errorf("the message is %w", err)
	}
	if err := checkLabels(m.labels); err != nil {
		return Result{}, err
	}
	l := &listener{answer: make(chan Result, 1)}
	req := newRequest(func(s *projector.State) ([]eventlog.Event, error) {
		if first := s.Keyed(m.key); first > 0 {
			l.from = first
			return nil, nil
		}
		l.from = s.Head().Seq + 1
		return m.events(s, &rt.agent)
	})
	req.listener = l
	d, err := rt.submit(ctx, session, req)
	if err != nil {
		return Result{}, err
	}
	return d.await(ctx, l)
}

func (m *message) events(s *projector.State, agent *Agent) ([]eventlog.Event, error) {
	spoke := eventlog.Event{Key: m.key, Body: &eventlog.UserSpoke{Content: m.content}}
	switch ended := s.Ended(); {
	case s.Head().Seq == 0:
		return []eventlog.Event{{Body: agent.started(m)}, spoke}, nil
	case ended != nil && ended.Reason.Final():
		return nil, fmt.Errorf("session %s: %w (%s)", s.Session(), ErrEnded, ended.Reason)
	case len(m.labels) > 0:
		return []eventlog.Event{{Body: &eventlog.Labelled{Labels: m.labels}}, spoke}, nil
	}
	return []eventlog.Event{spoke}, nil
}

// Wait drives a session if it has work to do, and returns where it then stands.
func (rt *Runtime) Wait(ctx context.Context, session string) (Result, error) {
	d, err := rt.submit(ctx, session, newRequest(noInput))
	if err != nil {
		return Result{}, err
	}
	return d.await(ctx, new(listener))
}

func noInput(s *projector.State) ([]eventlog.Event, error) {
	if s.Head().Seq == 0 {
		return nil, fmt.Errorf("session %s: %w", s.Session(), eventlog.ErrNotFound)
	}
	return nil, nil
}

func resultOf(s *projector.State) Result {
	if checkpoints := s.Checkpoints(); s.Ended() != nil {
		return resultAt(checkpoints[len(checkpoints)-1])
	}
	return Result{Status: s.Status(), Pending: s.Pending(), Turns: s.Counts().Turns, Spend: s.Spend()}
}

func resultAt(c projector.Checkpoint) Result {
	return Result{
		Status: projector.StatusAfter(c.Ended.Reason), StopReason: c.Ended.Reason, Detail: c.Ended.Message,
		Text: c.Answer, Turns: c.Turns, Spend: c.Spend,
	}
}
