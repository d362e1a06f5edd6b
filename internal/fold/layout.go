package fold

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Layout is [State.Context] with an index, so that a question about a long context need not go through all of it.
type Layout struct {
	Messages []eventlog.Message
	Entries  []Entry

	before    []int // the tokens of the entries before each position, and of all
	positions map[EntryKind][]int
	// history is the first entry of the history that it was made from, of which the first settled entries cannot change.
	history *Entry
	settled int
}

// Layout returns the context's layout, which holds until the next event is applied. It costs only what is new since the last call.
func (s *State) Layout() *Layout {
	h := &s.f.History
	var first *Entry // A history that is rewritten, or has outgrown its array, has another.
	if len(h.Entries) > 0 {
		first = &h.Entries[0]
	}
	if s.layout == nil || s.layout.history != first {
		s.layout = &Layout{before: []int{0}, positions: map[EntryKind][]int{}, history: first}
	}
	l := s.layout
	l.truncate(l.settled)
	for i := l.settled; i < len(h.Entries); i++ {
		if l.add(h.Messages[i], h.Entries[i]); h.Entries[i].Kind == KindReply { // the latest reply may still gain tokens
			l.settled = i
		}
	}
	if s.f.Phase == PhaseIdle {
		for _, it := range s.f.Inbox {
			l.add(it.Message, it.Entry)
		}
	}
	return l
}

func (l *Layout) add(message eventlog.Message, entry Entry) {
	at := len(l.Entries)
	l.positions[entry.Kind] = append(l.positions[entry.Kind], at)
	l.Messages, l.Entries, l.before = append(l.Messages, message), append(l.Entries, entry), append(l.before, l.before[at]+entry.Tokens)
}

func (l *Layout) truncate(n int) {
	for _, entry := range l.Entries[n:] {
		l.positions[entry.Kind] = l.positions[entry.Kind][:len(l.positions[entry.Kind])-1]
	}
	l.Messages, l.Entries, l.before = l.Messages[:n], l.Entries[:n], l.before[:n+1]
}

// Tokens is the size of the messages in some spans, as far as the context has them.
func (l *Layout) Tokens(spans ...eventlog.Span) (n int) {
	for _, span := range spans {
		if from, to := max(span.From, 0), min(span.To, len(l.Entries)); from < to {
			n += l.before[to] - l.before[from]
		}
	}
	return n
}

// All are the positions of the messages of one kind, in order.
func (l *Layout) All(kind EntryKind) []int { return slices.Clip(l.positions[kind]) }

// Within is [Layout.All] for the messages in a span.
func (l *Layout) Within(span eventlog.Span, kind EntryKind) []int {
	all := l.positions[kind]
	from, _ := slices.BinarySearch(all, span.From)
	to, _ := slices.BinarySearch(all, span.To)
	return slices.Clip(all[from:max(from, to)])
}
