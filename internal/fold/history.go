package fold

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold/internal/digest"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// EntryKind says how a message came into the context.
type EntryKind string

// The kinds.
const (
	KindGoal    EntryKind = "goal"    // it states the goal, and so is pinned
	KindUser    EntryKind = "user"    // any other message of the user's
	KindRuntime EntryKind = "told"    // a message from the runtime, or from the program that was observed
	KindReply   EntryKind = "reply"   // the model's reply
	KindInterim EntryKind = "interim" // what the model said before the results that precede it had come
	KindResults EntryKind = "results" // the results of the calls in the reply before it
	KindSummary EntryKind = "summary" // a summary of messages that were taken out
	KindNote    EntryKind = "note"    // the runtime's note on what was taken out
)

// Entry is what is known of a message of the context, besides its content.
type Entry struct {
	Kind EntryKind
	// Seq is the event that holds the message. It is zero for results, each of which has its event in Parts.
	Seq uint64
	// Turn is the turn that the message is part of, or leads up to.
	Turn   int
	Tokens int
	// Parts are what can be clipped: each result, or the whole of a message from the user or the runtime.
	Parts []Part
}

// Part is a result or a message, without what the runtime has added after it.
type Part struct {
	// Source is the event that holds the part whole, and Size is the bytes of its text there.
	Source uint64
	Size   int
	// Blocks and Tokens are what the part takes up now.
	Blocks, Tokens int
	Clipped        bool
}

func partOf(source uint64, content eventlog.Content) Part {
	return Part{Source: source, Size: len(content.Text()), Blocks: len(content), Tokens: tokencount.Content(content)}
}

// partFrom returns the index of the part that an event is the source of, or -1.
func (e *Entry) partFrom(source uint64) int {
	return slices.IndexFunc(e.Parts, func(p Part) bool { return p.Source == source && source != 0 })
}

// isFrom reports whether an event holds the message, or one of its parts.
func (e *Entry) isFrom(event uint64) bool { return e.Seq == event || e.partFrom(event) >= 0 }

// TextOf returns the whole text that an event holds as the Source of a [Part].
func TextOf(body eventlog.Body) string {
	switch b := body.(type) {
	case *eventlog.ToolReturned:
		return b.Content.Text()
	case *eventlog.CallCompleted:
		return b.Content.Text()
	case *eventlog.Checked:
		return b.Content.Text()
	case *eventlog.UserSpoke:
		return b.Content.Text()
	case *eventlog.ContextAdded:
		return b.Content.Text()
	case *eventlog.CallClosed:
		return b.Message
	case *eventlog.Ruled:
		return b.Message
	case *eventlog.SentBack:
		return b.Message
	case *eventlog.ReplyRejected:
		return b.Message
	case *eventlog.FactJudged:
		return b.Message
	}
	return ""
}

// item is a message with its entry.
type item struct {
	Entry
	Message eventlog.Message
}

// newItem makes the item for a message that the latest event holds.
func (s *State) newItem(kind EntryKind, role eventlog.Role, content eventlog.Content) item {
	it := item{
		Entry:   Entry{Kind: kind, Seq: s.session.Head.Seq, Turn: s.Turn(), Tokens: tokencount.PerMessage},
		Message: eventlog.Message{Role: role, Content: content},
	}
	if s.history.summaryOnly {
		content = nil
	}
	if kind == KindUser || kind == KindRuntime && role != eventlog.RoleTool {
		it.Parts = []Part{partOf(it.Seq, content)}
		it.Tokens += it.Parts[0].Tokens
	} else {
		it.Tokens += tokencount.Content(content)
	}
	return it
}

// addResult adds a call's result to a message of results.
func (it *item) addResult(c *Call) {
	part, added := partOf(c.Source, c.Result), slices.Concat(c.Edited, c.Reminders)
	result := &eventlog.ToolResult{Call: c.ID, Outcome: c.Outcome, Content: append(slices.Clip(c.Result), added...)}
	it.Message.Content, it.Parts = append(it.Message.Content, eventlog.Block{Result: result}), append(it.Parts, part)
	it.Tokens += tokencount.PerBlock + part.Tokens + tokencount.Content(added)
}

// clip replaces part i with shorter content. It copies what it changes, since earlier requests share that memory.
func (it *item) clip(i int, shorter eventlog.Content) {
	it.Parts, it.Message.Content = slices.Clone(it.Parts), slices.Clone(it.Message.Content)
	part, content := &it.Parts[i], &it.Message.Content
	if it.Kind == KindResults {
		result := *it.Message.Content[i].Result
		it.Message.Content[i].Result, content = &result, &result.Content
	}
	*content = slices.Concat(shorter, (*content)[part.Blocks:])
	tokens := tokencount.Content(shorter)
	it.Tokens += tokens - part.Tokens
	part.Blocks, part.Tokens, part.Clipped = len(shorter), tokens, true
}

// history is the part that holds the messages that the model has been shown. It keeps a rolling digest and a running
// count of tokens, so that a turn reads only what is new. Requests share Messages, so the slice is only ever appended
// to or replaced whole.
type history struct {
	Messages []eventlog.Message
	Entries  []Entry // one for each message
	Stale    int     // see [State.StaleMessages]
	Digest   eventlog.Hash
	// Tokens counts the messages, and the SetupTokens of the prompt and tools before them.
	Tokens, SetupTokens int
	// Strikes are the requests to take something out that are yet to be carried out.
	Strikes []eventlog.Struck

	// summaryOnly is set by [NewForSummary]. Such a state has no messages, digests, estimates or past calls. It keeps the
	// entries, since they say whether an edit of the context is valid.
	summaryOnly bool
	// lazyDigest leaves the last undigested messages out of Digest until that is asked for.
	lazyDigest bool
	undigested int
}

// setUp puts a prompt and tools before the messages, in place of any earlier ones.
func (h *history) setUp(setup *eventlog.Setup) {
	if h.summaryOnly {
		return
	}
	h.Stale = len(h.Messages)
	h.Tokens -= h.SetupTokens
	h.SetupTokens = tokencount.Setup(setup.Prompt, setup.Tools)
	h.Tokens += h.SetupTokens
	h.updateDigest()
	h.Digest = digest.AddSetup(h.Digest, setup.Prompt, setup.Tools)
}

// markNextStale counts the next message as stale too.
func (h *history) markNextStale() { h.Stale++ }

func (h *history) add(it item) {
	h.Entries = append(h.Entries, it.Entry)
	if h.summaryOnly {
		return
	}
	h.Messages, h.Tokens = append(h.Messages, it.Message), h.Tokens+it.Tokens
	h.undigested++
	if !h.lazyDigest {
		h.updateDigest()
	}
}

// updateDigest has Digest cover every message.
func (h *history) updateDigest() {
	for i := len(h.Messages) - h.undigested; i < len(h.Messages); i++ {
		h.Digest = digest.AddMessage(h.Digest, &h.Messages[i])
	}
	h.undigested = 0
}

// addToLastReply counts more tokens for the latest reply, such as reasoning that the provider keeps out of sight.
func (h *history) addToLastReply(tokens int) {
	for i := len(h.Entries) - 1; i >= 0 && tokens > 0; i-- {
		if h.Entries[i].Kind == KindReply {
			h.Entries[i].Tokens, h.Tokens = h.Entries[i].Tokens+tokens, h.Tokens+tokens
			return
		}
	}
}

// items returns the messages with their entries, in a new slice for the caller to edit.
func (h *history) items() []item {
	items := make([]item, len(h.Entries))
	for i := range items {
		items[i].Entry = h.Entries[i]
		if !h.summaryOnly {
			items[i].Message = h.Messages[i]
		}
	}
	return items
}

// rewrite replaces the messages with others, of which the first intact are as they were.
func (h *history) rewrite(setup *eventlog.Setup, items []item, intact int) {
	stale := min(h.Stale, intact)
	if slices.ContainsFunc(items[intact:], func(it item) bool { return it.Kind == KindReply }) {
		stale = len(items)
	}
	*h = history{Strikes: h.Strikes, summaryOnly: h.summaryOnly, lazyDigest: h.lazyDigest}
	h.setUp(setup)
	for _, it := range items {
		h.add(it)
	}
	h.Stale = stale
}

func (h *history) addStrike(b *eventlog.Struck) { h.Strikes = append(h.Strikes, *b) }

func (h *history) isStruck(event uint64) bool {
	return slices.ContainsFunc(h.Strikes, func(strike eventlog.Struck) bool { return strike.Event == event })
}

// moveStrikes follows a result that a hook has replaced, from one event to another.
func (h *history) moveStrikes(from, to uint64) {
	for i := range h.Strikes {
		if h.Strikes[i].Event == from {
			h.Strikes[i].Event = to
		}
	}
}

func (h *history) dropStrikes(done func(eventlog.Struck) bool) { h.Strikes = without(h.Strikes, done) }
