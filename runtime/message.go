package runtime

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// SendOption adds something to a message.
type SendOption func(*message)

type message struct {
	content     eventlog.Content
	key         string
	goal        string
	criteria    []string
	constraints []string
	labels      map[string]string
	first       bool
	hidesKey    bool // the key holds a secret, so its digest is stored in its place
}

// Once makes a message safe to send again: a session takes each key once, and a repeat gets the first one's result.
// A key that holds a secret is stored as a digest.
func Once(key string) SendOption {
	return func(m *message) {
		if key != "" {
			m.key = "message:" + strconv.Quote(key) // apart from the keys of answers, and whatever its bytes
		}
	}
}

// First has the message start its session, or else fail with [ErrExists]. A repeat under [Once] is no error.
func First() SendOption { return func(m *message) { m.first = true } }

// WithMedia adds an image or a file to the message.
func WithMedia(media eventlog.Media) SendOption {
	return func(m *message) { m.content = append(m.content, eventlog.Block{Media: &media}) }
}

// Goal says what a new session is for, and how to tell that it is done. Without it, or if goal is empty, the goal is
// the first message. The model is shown both, and they never leave its context. It has no effect on a session that has started.
func Goal(goal string, criteria ...string) SendOption {
	return func(m *message) { m.goal, m.criteria = goal, slices.Clone(criteria) }
}

// Constraints is as [Goal], for what the model must keep to on the way. Only a policy can enforce them.
func Constraints(constraints ...string) SendOption {
	return func(m *message) { m.constraints = slices.Clone(constraints) }
}

// Labels sets labels on the session, for rules to read and for commands to choose by.
func Labels(labels map[string]string) SendOption {
	return func(m *message) { m.labels = maps.Clone(labels) }
}

func messageOf(text string, options []SendOption) (*message, error) {
	m := &message{content: eventlog.Text(text)}
	for _, option := range options {
		option(m)
	}
	if len(m.content) == 0 {
		return nil, eventlog.Invalid(errors.New("the message is empty"))
	}
	if err := checkContent(append(eventlog.Text(controls.GoalMessage(m.goal, m.criteria, m.constraints)), m.content...)); err != nil {
		return nil, eventlog.Invalid(fmt.Errorf("the message is %w", err))
	}
	return m, eventlog.Invalid(checkLabels(m.labels))
}

// message is a message from outside, whose key may hold a secret.
func (o *Operator) message(text string, options []SendOption) (*message, error) {
	m, err := messageOf(text, options)
	if err == nil {
		m.hidesKey = o.masker.In(m.key)
	}
	return m, err
}

// checkNewID refuses to start a session whose id holds a secret. An id cannot be masked, since it is how the session is found.
func (o *Operator) checkNewID(session string) error {
	if o.masker.In(session) {
		return eventlog.Invalid(errors.New("the id of the new session holds a secret; choose another"))
	}
	return nil
}

// placeIn is the sequence number at or after which the message stands, or will.
func (m *message) placeIn(s *fold.State) uint64 { return cmp.Or(m.takenAt(s), s.Head().Seq+1) }

// takenAt is where the session has the message's key, or 0. It looks for both forms, since whoever sent the message
// before may have known of other secrets.
func (m *message) takenAt(s *fold.State) uint64 {
	return cmp.Or(s.Keyed(m.key), s.Keyed(m.keyDigest()))
}

func (m *message) keyDigest() string { return fmt.Sprintf("message:%x", sha256.Sum256([]byte(m.key))) }

func (m *message) spoken() eventlog.Event {
	key := m.key
	if m.hidesKey {
		key = m.keyDigest()
	}
	return eventlog.Event{Key: key, Body: &eventlog.UserSpoke{Content: m.content}}
}

// events is the message for a session that has started.
func (m *message) events(s *fold.State) ([]eventlog.Event, error) {
	switch reason := s.StopReason(); {
	case m.takenAt(s) > 0:
		return nil, nil
	case m.first:
		return nil, exists(s.Session())
	case reason.Final() && reason.Budget():
		return nil, fmt.Errorf("session %s: %w (%s); amend its budget, and resume it", s.Session(), ErrEnded, reason)
	case reason.Final():
		return nil, fmt.Errorf("session %s: %w (%s)", s.Session(), ErrEnded, reason)
	case len(m.labels) > 0:
		return []eventlog.Event{{Body: &eventlog.Labelled{Labels: m.labels}}, m.spoken()}, nil
	}
	return []eventlog.Event{m.spoken()}, nil
}
