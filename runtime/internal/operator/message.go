package operator

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Message is a user's message, with what it says of its session. runtime's SendOptions describe the fields.
type Message struct {
	eventlog.Author

	Content     eventlog.Content
	Key         string // see [MessageKey]; empty for none
	Goal        string
	Criteria    []string
	Constraints []string
	Labels      map[string]string
	First       bool
	Agent       string // the name of the session's agent; empty for the default, or for whichever it has
	Live        int    // a runtime.Live, which is not recorded

	hidesKey bool // the key holds a secret, so its digest is stored in its place
}

// MessageKey turns a sender's idempotency key into an event's. The prefix keeps it apart from the keys of answers, and
// the quoting keeps any bytes intact.
func MessageKey(key string) string { return "message:" + strconv.Quote(key) }

// Check refuses a message that cannot be recorded. The error is an [eventlog.ErrInvalid].
func (m *Message) Check() error {
	if len(m.Content) == 0 {
		return eventlog.Invalid(errors.New("the message is empty"))
	}
	if err := effect.CheckContent(append(eventlog.Text(m.goalText()+m.By), m.Content...)); err != nil {
		return eventlog.Invalid(fmt.Errorf("the message is %w", err))
	}
	return eventlog.Invalid(CheckLabels(m.Labels))
}

func (m *Message) goalText() string { return controls.GoalMessage(m.Goal, m.Criteria, m.Constraints) }

// ProtectKey has the message's key stored as a digest if it holds a secret.
func (m *Message) ProtectKey(masker *secret.Masker) { m.hidesKey = m.hidesKey || masker.In(m.Key) }

// Seq is the sequence number at or after which the message stands in a session, or will stand.
func (m *Message) Seq(s *fold.State) uint64 { return cmp.Or(m.recordedAt(s), s.Head().Seq+1) }

// recordedAt is where the session has the message's key, or 0. It looks for the key and for its digest, since whoever
// sent the message before may have known of other secrets.
func (m *Message) recordedAt(s *fold.State) uint64 {
	return cmp.Or(s.SeqOfKey(m.Key), s.SeqOfKey(m.keyDigest()))
}

func (m *Message) keyDigest() string { return fmt.Sprintf("message:%x", sha256.Sum256([]byte(m.Key))) }

// Event is the message alone, as an input.
func (m *Message) Event() eventlog.Event {
	key := m.Key
	if m.hidesKey {
		key = m.keyDigest()
	}
	return eventlog.Event{Key: key, Body: &eventlog.UserSpoke{Content: m.Content, By: m.By}}
}

// Start returns the events that begin a session with the message. The first is start, with the message's goal and labels.
func (m *Message) Start(start *eventlog.Started) []eventlog.Event {
	start.Goal, start.Criteria, start.Constraints, start.Labels = m.Goal, m.Criteria, m.Constraints, m.Labels
	events := []eventlog.Event{{Body: start}}
	if goal := m.goalText(); goal != "" {
		events = append(events, eventlog.Event{Body: &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: eventlog.Text(goal), Pinned: true}})
	}
	return append(events, m.Event())
}

// Continue is the [InputFunc] of the message, for a session that has started.
func (m *Message) Continue(s *fold.State) ([]eventlog.Event, error) {
	switch reason, otherTenant := s.StopReason(), CheckTenant(s, m.Labels); {
	case otherTenant != nil && !m.First: // this comes first, since a repeat is given the session's answer
		return nil, otherTenant
	case otherTenant != nil:
		return nil, Exists(s.Session())
	case m.recordedAt(s) > 0:
		return nil, nil
	case m.First:
		return nil, Exists(s.Session())
	case m.Agent != "" && m.Agent != s.Started().Agent:
		return nil, fmt.Errorf("%w: %s belongs to agent %q", ErrNotOurs, s.Session(), s.Started().Agent)
	case reason.Final() && reason.Budget():
		return nil, fmt.Errorf("session %s: %w (%s); amend its budget, and resume it", s.Session(), ErrEnded, reason)
	case reason.Final():
		return nil, fmt.Errorf("session %s: %w (%s)", s.Session(), ErrEnded, reason)
	case len(m.Labels) > 0:
		return []eventlog.Event{{Body: &eventlog.Labelled{Labels: m.Labels, Author: m.Author}}, m.eventIn(s)}, nil
	}
	return []eventlog.Event{m.eventIn(s)}, nil
}

// eventIn is [Message.Event] in a session that has started. The message answers the session's open question, if it has one.
func (m *Message) eventIn(s *fold.State) eventlog.Event {
	e := m.Event()
	e.Body.(*eventlog.UserSpoke).Answers = s.OpenQuestion()
	return e
}
