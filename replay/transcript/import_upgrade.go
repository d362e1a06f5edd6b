package transcript

import (
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
)

// isOlderReading reports whether older is what an earlier release made of the same transcript as newer, or of its
// beginning. Releases differ in what they take from a file, and in which texts they take for the user's. So it is
// enough that newer has every reply of older, and either started at the same moment or has all its other words too.
func isOlderReading(older, newer *foldedSession) bool {
	if older.readerVersion() >= newer.readerVersion() || older.state.LatestTime() > newer.state.LatestTime() {
		return false
	}
	a, b := (*projector.State)(older.state).Summary(), (*projector.State)(newer.state).Summary()
	return isSameFormat(a.Format, b.Format) && includes(newer, older, replyParts) &&
		(a.Started != 0 && a.Started == b.Started || includes(newer, older, wordsOf))
}

// isSameFormat treats OpenAI's and Anthropic's messages as one format, since plain text does not show which API it is
// for.
func isSameFormat(a, b string) bool {
	isChat := func(format string) bool { return format == clients.OpenAIChat || format == clients.AnthropicMessages }
	return a == b || isChat(a) && isChat(b)
}

// includes reports whether whole has every piece of part's events, at least as often as part does.
func includes(whole, part *foldedSession, piecesOf func(eventlog.Body) []string) bool {
	lacking := map[string]int{}
	for _, record := range part.observed {
		for _, piece := range piecesOf(bodyOf(record)) {
			lacking[piece]++
		}
	}
	for i := 0; i < len(whole.observed) && len(lacking) > 0; i++ {
		for _, piece := range piecesOf(bodyOf(whole.observed[i])) {
			if lacking[piece]--; lacking[piece] <= 0 {
				delete(lacking, piece)
			}
		}
	}
	return len(lacking) == 0
}

// replyParts returns a hash of each text and each call of a reply.
func replyParts(body eventlog.Body) (parts []string) {
	if reply, ok := body.(*eventlog.ModelReplied); ok {
		for _, b := range reply.Content {
			if b.Call != nil {
				parts = append(parts, observed.Identity(b.Call.ProviderID, b.Call.Tool))
			} else if b.Text != "" {
				parts = append(parts, observed.Identity(b.Text))
			}
		}
	}
	return parts
}

// wordsOf returns the words of a message, of a result, or of the arguments of a reply's calls.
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

// beginsWithSameEvents reports whether a newer reading begins with exactly the events of an older one.
func beginsWithSameEvents(older, newer *foldedSession) bool {
	startOf := func(s *foldedSession) eventlog.Started {
		start := *bodyOf(s.records[0]).(*eventlog.Started)
		start.Labels, start.Origin.Reader = nil, 0 // Labels can be added to the stored session.
		return start
	}
	n := len(older.observed)
	return n <= len(newer.observed) && reflect.DeepEqual(startOf(older), startOf(newer)) &&
		slices.EqualFunc(older.observed, newer.observed[:n], func(a, b eventlog.Record) bool {
			x, _ := a.Decode()
			y, _ := b.Decode()
			return x.At == y.At && reflect.DeepEqual(x.Body, y.Body)
		})
}
