package journal

import (
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/observed"
)

// entry is one message of a history, as the fold has it.
type entry struct {
	role   eventlog.Role
	typed  bool // it is the user's own message
	blocks []block
	key    key
	// ids is a key for the provider's ids of a reply's calls. It is zero if there are no calls.
	ids key
}

// history is a list of messages. A reply that made calls is always followed by an entry with a result for each.
type history []entry

func newEntry(role eventlog.Role, typed bool, blocks []block) entry {
	e := entry{role: role, typed: typed, blocks: blocks, key: keyOf(string(role)).then(keyOfBlocks(blocks))}
	for _, b := range blocks {
		if b.Call == nil {
			continue
		}
		if e.ids = e.ids.then(keyOf(b.Call.ProviderID)); len(b.Call.ProviderID) < observed.MinUniqueID {
			e.ids = e.ids.then(b.key) // Such an id may be a counter, which proves nothing by itself.
		}
	}
	return e
}

func (e *entry) isReply() bool { return e.role == eventlog.RoleAssistant }

// isEchoOf reports whether an entry is a reply that was sent back, perhaps in another shape.
func (e *entry) isEchoOf(reply *entry) bool {
	return e.key == reply.key || e.ids != 0 && e.ids == reply.ids
}

func (e *entry) calls() (calls []*eventlog.ToolCall) {
	for _, b := range e.blocks {
		if b.Call != nil {
			calls = append(calls, b.Call)
		}
	}
	return calls
}

// noResult stands for the result of a call that has none, or none yet.
var noResult = blockOf(eventlog.Block{Result: observed.NoResult()})

// isPaired reports whether each reply with calls is followed by as many results.
func (h history) isPaired() bool {
	for i, e := range h {
		if n := len(e.calls()); e.isReply() && n > 0 && (i+1 == len(h) || h[i+1].role != eventlog.RoleTool || len(h[i+1].blocks) != n) {
			return false
		}
	}
	return true
}

// lastReply returns the position of the last reply, or -1.
func (h history) lastReply() int {
	for i := range slices.Backward(h) {
		if h[i].isReply() {
			return i
		}
	}
	return -1
}

// echoOf returns the position at which the history has a reply that came after an earlier history, or -1.
func (h history) echoOf(reply *entry, earlier history) int {
	asked := earlier.dialogue()
	hasOwnIDs := !slices.ContainsFunc(earlier, func(e entry) bool { return e.ids == reply.ids })
	for i, e := range slices.Backward(h) {
		if !e.isEchoOf(reply) {
			continue
		}
		// A model may repeat itself, so an equal reply within the earlier history is not the one.
		if hasOwnIDs && e.ids == reply.ids || !hasPrefix(asked, h[:i+1].dialogue()) {
			return i
		}
		break
	}
	if last := h.lastReply(); last >= 0 && slices.Equal(h[:last].dialogue(), asked) {
		return last // It has come back in a shape that only its place gives away.
	}
	return -1
}

// through returns the history up to the reply at a position, with the reply's results.
func (h history) through(reply int) history {
	if reply >= 0 && h[reply].ids != 0 {
		reply++
	}
	return h[:reply+1]
}

// dialogue returns the keys of the user's messages and the replies. It leaves out the rest, which clients shorten, move
// and write anew.
func (h history) dialogue() (keys []key) {
	for i := range h {
		if h[i].typed || h[i].isReply() {
			keys = append(keys, h[i].key)
		}
	}
	return keys
}

// shared counts the leading entries that two histories have in common.
func (h history) shared(other history) (n int) {
	for n < len(h) && n < len(other) && h[n].key == other[n].key {
		n++
	}
	return n
}

// with returns a copy of the history that goes on with messages. A run of the model's messages is one reply, since the
// Responses API has an item for each part of one.
func (h history) with(messages []*item) history {
	b := builder{history: slices.Grow(slices.Clone(h), len(messages)+1), reply: h.lastReply()}
	for _, it := range messages {
		if it.role == eventlog.RoleAssistant {
			b.run = append(b.run, it)
		} else if it.role != "" {
			b.endRun()
			b.addResults(it.results)
			b.add(eventlog.RoleUser, false, it.added)
			b.add(it.role, it.role == eventlog.RoleUser, it.blocks)
		}
	}
	b.endRun()
	return b.history
}

type builder struct {
	history
	run   []*item
	reply int // the position of the last reply, or -1
}

func (b *builder) add(role eventlog.Role, typed bool, blocks []block) {
	if len(blocks) > 0 {
		b.history = append(b.history, newEntry(role, typed, blocks))
	}
}

func (b *builder) endRun() {
	if len(b.run) == 0 {
		return
	}
	var blocks, results []block
	for _, it := range b.run {
		blocks, results = append(blocks, it.blocks...), append(results, it.results...)
	}
	reply := newEntry(eventlog.RoleAssistant, false, blocks)
	b.run, b.reply, b.history = b.run[:0], len(b.history), append(b.history, reply)
	b.add(eventlog.RoleTool, false, slices.Repeat([]block{noResult}, len(reply.calls())))
	b.addResults(results) // The provider ran those tools itself.
}

// addResults gives results to the calls of the last reply. One that answers none of them is kept as context.
func (b *builder) addResults(results []block) {
	if len(results) == 0 {
		return
	}
	var (
		calls   []*eventlog.ToolCall
		answers []block
	)
	if b.reply >= 0 && b.history[b.reply].ids != 0 {
		calls, answers = b.history[b.reply].calls(), slices.Clone(b.history[b.reply+1].blocks)
	}
	for _, result := range results {
		if i := answered(calls, answers, result.Result.Call); i >= 0 {
			answers[i] = result
		} else {
			b.add(eventlog.RoleUser, false, blocksOf(result.Result.Content))
		}
	}
	if calls != nil {
		b.history[b.reply+1] = newEntry(eventlog.RoleTool, false, answers)
	}
}

// answered returns the position of the call that a result with a provider's id is for, or -1. Ids may repeat, so it
// prefers a call that has no result yet.
func answered(calls []*eventlog.ToolCall, answers []block, id string) int {
	found := -1
	for i, call := range calls {
		if call.ProviderID == id || id == "" {
			if found = i; answers[i].key == noResult.key {
				break
			}
		}
	}
	return found
}

// editTo returns the edit that makes the history into the start of another, or nil if it is that already. rest is what
// follows: new messages from the user or the client, which have events of their own. messages are the fold's, which
// have our ids for the calls. prefix begins the ids for the calls of any reply that the edit brings.
func (h history) editTo(to history, messages []eventlog.Message, prefix string) (_ *eventlog.HistoryEdited, rest history) {
	kept, end := h.align(to), 0
	for i := range to {
		if kept[i] >= 0 || to[i].isReply() || to[i].role == eventlog.RoleTool {
			end = i + 1
		}
	}
	if end == len(h) && h.shared(to) == end {
		return nil, to[end:]
	}
	edit := &eventlog.HistoryEdited{Dropped: len(h)}
	var before eventlog.Message
	for i, e := range to[:end] {
		at := kept[i]
		if at < 0 {
			before = e.message(before.Content.Calls(), prefix+strconv.Itoa(i)+"_")
			edit.Pieces = append(edit.Pieces, eventlog.HistoryPiece{Message: new(before), Typed: e.typed})
			continue
		}
		before, edit.Dropped = messages[at], edit.Dropped-1
		if i > 0 && at > 0 && kept[i-1] == at-1 {
			edit.Pieces[len(edit.Pieces)-1].Keep.To++
		} else {
			edit.Pieces = append(edit.Pieces, eventlog.HistoryPiece{Keep: &eventlog.Span{From: at, To: at + 1}})
		}
	}
	return edit, to[end:]
}

// align returns, for each entry of another history, its position in this one or else -1. The positions rise, and
// results are kept only with their own reply.
func (h history) align(to history) []int {
	kept, next := make([]int, len(to)), h.shared(to)
	for i := range next {
		kept[i] = i
	}
	positions := map[key][]int{}
	for i := next; i < len(h); i++ {
		positions[h[i].key] = append(positions[h[i].key], i)
	}
	for i := next; i < len(to); i++ {
		kept[i] = -1
		later := positions[to[i].key]
		n, _ := slices.BinarySearch(later, next)
		if n < len(later) && (to[i].role != eventlog.RoleTool || kept[i-1] == later[n]-1) {
			kept[i], next = later[n], later[n]+1
		}
	}
	return kept
}

// message returns the entry as an edit stores it. Results get the ids of calls, and calls get ids that begin with prefix.
func (e *entry) message(calls []eventlog.ToolCall, prefix string) eventlog.Message {
	content := contentOf(e.blocks)
	for i, b := range content {
		switch {
		case b.Call != nil:
			call := *b.Call
			call.ID, content[i].Call = prefix+strconv.Itoa(i), &call
		case b.Result != nil:
			result := *b.Result
			result.Call, content[i].Result = calls[i].ID, &result
		}
	}
	return eventlog.Message{Role: e.role, Content: content}
}
