package fold

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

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

// These bound the messages that a pending call shows. The log has the rest.
const (
	maxUnheard      = 10
	maxUnheardRunes = 1000
)

// UnheardMessage is something that the user has said, and that the model had not heard when it made a call.
type UnheardMessage struct {
	// Seq is the event that holds the message, in the session that the user speaks to.
	Seq  uint64 `json:"seq"`
	Text string `json:"text"`
	// Cut is set if the middle of a long text is left out.
	Cut bool `json:"cut,omitzero"`
	// Skipped counts the messages just before this one that are left out.
	Skipped int `json:"skipped,omitzero"`
}

// Unheard is what the user has said since the model last heard them, the earliest first. Of more than ten messages,
// it has the first five and the last five. For a child with a pending call, it is what the user has said to the root.
func (s *State) Unheard() (shown []UnheardMessage) {
	if s.f.Start.Parent != "" {
		return slices.Clone(s.rootUnheard)
	}
	all, skipped := s.f.Unheard, len(s.f.Unheard)-maxUnheard
	if skipped > 0 {
		all = slices.Concat(all[:maxUnheard/2], last(all, maxUnheard/2))
	}
	for _, m := range all {
		shown = append(shown, shorten(m))
	}
	if skipped > 0 {
		shown[maxUnheard/2].Skipped = skipped
	}
	return shown
}

// shorten keeps both ends of a long message, since people put their request before or after what they paste.
func shorten(m userMessage) UnheardMessage {
	head, tail := FirstRunes(m.Text, maxUnheardRunes/2), len(m.Text)
	for range maxUnheardRunes / 2 {
		_, size := utf8.DecodeLastRuneInString(m.Text[:tail])
		tail -= size
	}
	if tail <= len(head) {
		return UnheardMessage{Seq: m.Seq, Text: m.Text}
	}
	return UnheardMessage{Seq: m.Seq, Text: head + " […] " + m.Text[tail:], Cut: true}
}

// ReadRoot has a child with pending calls learn what the user has said to its root, which its own events do not hold.
// [Load] does that. Whoever keeps a child's state must do it again before showing the calls.
func (s *State) ReadRoot(ctx context.Context, log eventlog.Log) (err error) {
	if s.rootUnheard = nil; s.f.Start.Parent != "" && len(s.Waiting()) > 0 {
		s.rootUnheard, err = UnheardAtRoot(ctx, log, s.f.Start.Parent)
	}
	return err
}

// UnheardAtRoot walks up from a session to its root, and returns what the root's user has said during its present calls.
// It finds nothing if an ancestor is missing or damaged. The child can then be read, but not driven.
func UnheardAtRoot(ctx context.Context, log eventlog.Log, session string) ([]UnheardMessage, error) {
	for seen := map[string]bool{}; !seen[session]; {
		seen[session] = true
		s, err := LoadEvents(ctx, log, session)
		switch {
		case errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrPruned):
			return nil, nil
		case err != nil:
			return nil, err
		case s.f.Start.Parent != "":
			session = s.f.Start.Parent
		case len(s.f.Batch) > 0:
			return s.Unheard(), nil
		}
	}
	return nil, nil
}

// FirstRunes returns the first n runes of a text. It copies them, so that the result does not keep a long text alive.
func FirstRunes(text string, n int) string {
	var start strings.Builder
	start.Grow(min(len(text), n))
	for _, r := range text {
		if n--; n < 0 {
			break
		}
		start.WriteRune(r)
	}
	return start.String()
}
