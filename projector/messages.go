package projector

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// userMessage is the text of a user's message, and the sequence number of the event that holds it.
type userMessage struct {
	Seq  uint64
	Text string
}

// UserMessages are the texts that the rules of a policy read as the user's word, without repeats: each message that the
// model has not heard yet, the latest first, and then the last one that it has heard. For one of the session's bounds
// they are that ancestor's, so what a model tells its child never passes for the user's word.
func (s *State) UserMessages(b *eventlog.Bound) []string {
	switch {
	case b != nil && len(b.Messages) == 0:
		return []string{""}
	case b != nil:
		return b.Messages
	case len(s.f.Unheard) == 0:
		return slices.Compact([]string{s.f.Message.Text, s.f.Heard.Text})
	}
	var texts []string
	seen := map[string]bool{}
	add := func(m userMessage) {
		if !seen[m.Text] {
			seen[m.Text], texts = true, append(texts, m.Text)
		}
	}
	add(s.f.Message) // It is not among the unheard if it was struck, and then it counts as an empty message.
	for _, m := range slices.Backward(s.f.Unheard) {
		add(m)
	}
	add(s.f.Heard)
	return texts
}
