package transcript

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// readerVersion goes into each session's origin. Raise it in a release that reads some transcript otherwise than the
// last one did, and importing that transcript again will supersede the stored session.
const readerVersion = 1

func (s *stream) reader() int { return cmp.Or(s.state.Started().Origin, new(eventlog.Origin)).Reader }

// isOlderReading reports whether a session is what an earlier release made of the transcript that newer was read from,
// or of its beginning. Releases differ in what they take from a file, and in whose word they take a text for. So it is
// enough that newer has every reply, and either began at the same moment or has all the other words too.
func isOlderReading(older, newer *stream) bool {
	if older.reader() >= newer.reader() || older.state.Latest() > newer.state.Latest() {
		return false
	}
	a, b := (*projector.State)(older.state).Summary(), (*projector.State)(newer.state).Summary()
	return isSameFormat(a.Format, b.Format) && includes(newer, older, replyParts) &&
		(a.Started != 0 && a.Started == b.Started || includes(newer, older, wordsOf))
}

// isSameFormat allows for chat messages, which show whose API they are for only in some of their parts.
func isSameFormat(a, b string) bool {
	isChat := func(format string) bool { return format == formatOpenAI || format == formatAnthropic }
	return a == b || isChat(a) && isChat(b)
}

// includes reports whether whole has each piece that the events of part have, at least as often.
func includes(whole, part *stream, piecesOf func(eventlog.Body) []string) bool {
	lacking := map[string]int{}
	for _, record := range part.seen {
		for _, piece := range piecesOf(bodyIn(record)) {
			lacking[piece]++
		}
	}
	for i := 0; i < len(whole.seen) && len(lacking) > 0; i++ {
		for _, piece := range piecesOf(bodyIn(whole.seen[i])) {
			if lacking[piece]--; lacking[piece] <= 0 {
				delete(lacking, piece)
			}
		}
	}
	return len(lacking) == 0
}

func bodyIn(record eventlog.Record) eventlog.Body {
	e, _ := record.Decode() // A stream has decoded each of its records.
	return e.Body
}

// replyParts are the texts and calls of a reply.
func replyParts(body eventlog.Body) (parts []string) {
	if reply, ok := body.(*eventlog.ModelReplied); ok {
		for _, b := range reply.Content {
			if b.Call != nil {
				parts = append(parts, identityOf(b.Call.ProviderID, b.Call.Tool))
			} else if b.Text != "" {
				parts = append(parts, identityOf(b.Text))
			}
		}
	}
	return parts
}

// wordsOf are those of a message, a result, or the arguments of a reply's calls.
func wordsOf(body eventlog.Body) []string {
	var text string
	switch b := body.(type) {
	case *eventlog.UserSpoke:
		text = b.Content.Text()
	case *eventlog.ContextAdded:
		text = b.Content.Text()
	case *eventlog.ToolReturned:
		text = b.Content.Text()
	case *eventlog.ModelReplied:
		for _, made := range b.Content.Calls() {
			text += " " + made.Args
		}
	}
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// readsAlike reports whether a newer reading begins with just the events that an older one has.
func readsAlike(older, newer *stream) bool {
	startOf := func(s *stream) eventlog.Started {
		start := *bodyIn(s.records[0]).(*eventlog.Started)
		start.Labels, start.Origin.Reader = nil, 0 // Labels can be added to the stored session.
		return start
	}
	n := len(older.seen)
	return n <= len(newer.seen) && reflect.DeepEqual(startOf(older), startOf(newer)) &&
		slices.EqualFunc(older.seen, newer.seen[:n], func(a, b eventlog.Record) bool {
			x, _ := a.Decode()
			y, _ := b.Decode()
			return x.At == y.At && reflect.DeepEqual(x.Body, y.Body)
		})
}
