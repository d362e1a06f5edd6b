package runtime

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// SendOption adds something to a message.
type SendOption func(*message)

// message is what a request's options fill in too, so that [By] can be an option of either kind.
type message = requestOptions

// Once makes a message safe to send again: a session takes each key once, and a repeat gets the first one's result.
// A key that holds a secret is stored as a digest.
func Once(key string) SendOption {
	return func(m *message) {
		if key != "" {
			m.Key = operator.MessageKey(key)
		}
	}
}

// First has the message start its session, or else fail with [ErrExists]. A repeat under [Once] is no error.
func First() SendOption { return func(m *message) { m.First = true } }

// As chooses which of a [Resolver]'s agents a new session gets. The default is the first. A session that has another
// agent refuses the message with [ErrNotOurs].
func As(agent string) SendOption { return func(m *message) { m.Agent = agent } }

// WithMedia adds an image or a file to the message.
func WithMedia(media eventlog.Media) SendOption {
	return func(m *message) { m.Content = append(m.Content, eventlog.Block{Media: &media}) }
}

// Goal says what a new session is for, and how to tell that it is done. Without it, or if goal is empty, the goal is
// the first message. The model is shown both, and they never leave its context. It has no effect on a session that has
// started.
func Goal(goal string, criteria ...string) SendOption {
	return func(m *message) { m.Goal, m.Criteria = goal, slices.Clone(criteria) }
}

// Constraints tells a new session's model what to keep to on the way to its [Goal]. Only a policy can enforce them.
func Constraints(constraints ...string) SendOption {
	return func(m *message) { m.Constraints = slices.Clone(constraints) }
}

// Labels sets labels on the session, for rules to read and for commands to choose by.
func Labels(labels map[string]string) SendOption {
	return func(m *message) { m.Labels = maps.Clone(labels) }
}

func messageOf(text string, options ...SendOption) (*operator.Message, error) {
	m := &message{Message: operator.Message{Content: eventlog.Text(text)}}
	for _, option := range options {
		option(m)
	}
	return &m.Message, m.Check()
}

// newMessage makes a message from outside, whose key may hold a secret.
func (o *Operator) newMessage(text string, options []SendOption) (*operator.Message, error) {
	m, err := messageOf(text, options...)
	if err == nil {
		m.ProtectKey(o.recorder.Masker)
	}
	return m, err
}
