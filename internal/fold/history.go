package fold

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
)

// EntryKind says how a message came into the context.
type EntryKind string

// The kinds.
const (
	KindGoal    EntryKind = "goal" // it states the goal, and so is pinned
	KindUser    EntryKind = "user"
	KindTold    EntryKind = "told" // by the runtime or a harness
	KindReply   EntryKind = "reply"
	KindResults EntryKind = "results" // of the reply before it
	KindSummary EntryKind = "summary"
	KindNote    EntryKind = "note" // on what was taken out
)

// Entry is what is known of a message of the context, besides its content.
type Entry struct {
	Kind EntryKind
	// Seq is the event that holds its words; results have theirs in Parts. Turn is the one that it is part of or leads up to.
	Seq    uint64
	Turn   int
	Tokens int
	// Parts can be clipped: one for each result, or for what was told or the user said.
	Parts []Part
}

// Part is a result or a message, without what the runtime has added after it.
type Part struct {
	// Source is the event that holds it whole, and Size the bytes of its text there.
	Source uint64
	Size   int
	// Blocks and Tokens are what it takes up now.
	Blocks, Tokens int
	Clipped        bool
}

func partOf(source uint64, content eventlog.Content) Part {
	return Part{Source: source, Size: len(content.Text()), Blocks: len(content), Tokens: ContentTokens(content)}
}

// TextOf is the whole text that an event holds as the Source of a part.
func TextOf(body eventlog.Body) string {
	switch b := body.(type) {
	case *eventlog.ToolReturned:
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

// newItem is for a message that the last event holds.
func (s *State) newItem(kind EntryKind, role eventlog.Role, content eventlog.Content) item {
	it := item{Entry{Kind: kind, Seq: s.f.Head.Seq, Turn: s.Turn(), Tokens: messageTokens}, eventlog.Message{Role: role, Content: content}}
	if s.f.History.summaryOnly {
		content = nil
	}
	it.Tokens += ContentTokens(content)
	if kind == KindUser || kind == KindTold && role != eventlog.RoleTool {
		it.Parts = []Part{partOf(it.Seq, content)}
	}
	return it
}

// history keeps a rolling digest and a running count, so that a turn reads only what is new in it.
// A request shares its messages, so they are only ever appended to or replaced whole.
type history struct {
	Messages []eventlog.Message
	Entries  []Entry
	Stale    int
	Digest   eventlog.Hash
	// Tokens counts the messages and the SetupTokens before them.
	Tokens, SetupTokens int

	// summaryOnly is set in a state that [SummaryOf] makes and lets nobody see. That has no messages, digests, estimates
	// or past calls. It keeps the entries, since they say whether an edit of the context is valid.
	summaryOnly bool
	// lazyDigest has Digest lag by the last undigested messages, until it is asked for.
	lazyDigest bool
	undigested int
}

// setUp puts a prompt and tools before the messages.
func (h *history) setUp(setup *eventlog.Setup) {
	if h.summaryOnly {
		return
	}
	h.Stale = len(h.Messages)
	h.Tokens -= h.SetupTokens
	h.SetupTokens = SetupTokens(setup.Prompt, setup.Tools)
	h.Tokens += h.SetupTokens
	h.catchUp()
	h.Digest = digestOf(h.Digest[:], func(d *digester) {
		d.write("prompt", setup.Prompt)
		for _, t := range setup.Tools {
			d.write("tool", t.Name, t.Description, t.Schema)
		}
	})
}

func (h *history) add(it item) {
	if h.Entries = append(h.Entries, it.Entry); h.summaryOnly {
		return
	}
	h.Messages, h.Tokens = append(h.Messages, it.Message), h.Tokens+it.Tokens
	if h.undigested++; !h.lazyDigest {
		h.catchUp()
	}
}

// catchUp has Digest cover every message.
func (h *history) catchUp() {
	for _, message := range last(h.Messages, h.undigested) {
		h.Digest = digestOf(h.Digest[:], func(d *digester) {
			d.write(string(message.Role))
			d.content(message.Content)
		})
	}
	h.undigested = 0
}

func (h *history) addToLastReply(tokens int) {
	for i := len(h.Entries) - 1; i >= 0 && tokens > 0; i-- {
		if h.Entries[i].Kind == KindReply {
			h.Entries[i].Tokens, h.Tokens = h.Entries[i].Tokens+tokens, h.Tokens+tokens
			return
		}
	}
}

func (h *history) items() []item {
	items := make([]item, len(h.Entries))
	for i := range items {
		if items[i].Entry = h.Entries[i]; !h.summaryOnly {
			items[i].Message = h.Messages[i]
		}
	}
	return items
}

// rewritten is the history with other messages, of which the first intact are as they were.
func (h *history) rewritten(setup *eventlog.Setup, items []item, intact int) (next history) {
	next.summaryOnly, next.lazyDigest = h.summaryOnly, h.lazyDigest
	next.setUp(setup)
	for _, it := range items {
		next.add(it)
	}
	next.Stale = min(h.Stale, intact)
	if slices.ContainsFunc(items[intact:], func(it item) bool { return it.Kind == KindReply }) {
		next.Stale = len(items)
	}
	return next
}

var digesters = sync.Pool{New: func() any { return new(digester) }}

func digestOf(before []byte, describe func(*digester)) eventlog.Hash {
	return hashOf(sha256.Sum256, before, describe)
}

func hashOf[Sum any](hash func([]byte) Sum, before []byte, describe func(*digester)) Sum {
	d := digesters.Get().(*digester)
	defer digesters.Put(d)
	d.bytes = append(d.bytes[:0], before...)
	describe(d)
	return hash(d.bytes)
}

// digester spells out what it hashes, because recorded digests must outlive changes to the structs.
type digester struct{ bytes []byte }

func (d *digester) write(fields ...string) {
	for _, field := range fields {
		d.bytes = append(binary.AppendUvarint(d.bytes, uint64(len(field))), field...)
	}
}

func (d *digester) content(content eventlog.Content) {
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			d.write("reasoning", b.Reasoning.Text, strconv.FormatBool(b.Reasoning.Redacted))
		case b.Call != nil:
			d.write("call", b.Call.ID, b.Call.Tool, b.Call.Args)
		case b.Result != nil:
			d.write("result", b.Result.Call, string(b.Result.Outcome))
			d.content(b.Result.Content)
		case b.Media != nil:
			d.write("media", b.Media.Type, b.Media.Name, b.Media.URL, string(b.Media.Data))
		default:
			d.write("text", b.Text)
		}
		if b.Opaque != nil {
			d.write("opaque", b.Opaque.Provider, b.Opaque.Data)
		}
	}
	d.write("end")
}
