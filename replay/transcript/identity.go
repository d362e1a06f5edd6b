package transcript

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
)

// minUniqueID is the length from which an id may be unique, as opposed to a counter or a gateway's constant.
const minUniqueID = 16

// identityOf makes one entry of a reply's [eventlog.ModelReplied.Identity] from fields that its copies keep.
func identityOf(fields ...string) string {
	text := make([]byte, 0, 128)
	for _, field := range fields {
		text = append(append(text, field...), 0)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:10])
}

// claudePart is what one assistant line of a Claude Code file tells of the reply that it is a part of.
type claudePart struct {
	message, request, uuid string // the ids of the message, of the API request and of the line
	at                     eventlog.Time
	input                  int64 // the tokens of the prompt, or zero if they are not known
	calls                  bool  // it has a tool call
	final                  bool  // it has a stop reason
	aside                  bool
}

// identity is that of the reply which the part begins. A copy keeps the message's id, and also the line's id or its time.
// The message's id alone proves nothing, since some gateways give every reply the same one.
func (p *claudePart) identity() (identity []string) {
	if p.uuid != "" {
		identity = append(identity, identityOf(p.message, p.uuid))
	}
	at := strconv.FormatInt(int64(p.at), 10)
	switch {
	case p.at == 0 || p.message == "":
	case len(p.message) >= minUniqueID:
		identity = append(identity, identityOf(p.message, at))
	default:
		identity = append(identity, identityOf(p.message, at, strconv.FormatInt(p.input, 10)))
	}
	return identity
}

// claudeReplies joins the lines of a Claude Code file into replies, and keeps a T for each. The zero value is ready.
type claudeReplies[T any] struct {
	open      map[claudeMessage]*claudeReply[T]
	userLines [2]int // of the session, and of its inline subagents
}

type claudeMessage struct {
	id    string
	aside bool
}

type claudeReply[T any] struct {
	claudePart     // all its parts so far, taken together
	userLines  int // that had been read at its latest part
	value      T
}

// userLine notes a line of the user's, which may hold a tool's result.
func (c *claudeReplies[T]) userLine(aside bool) { *c.userLinesOf(aside)++ }

func (c *claudeReplies[T]) userLinesOf(aside bool) *int {
	if aside {
		return &c.userLines[1]
	}
	return &c.userLines[0]
}

// add returns the value of the reply that a part belongs to. If the part begins a reply, begin makes that value.
func (c *claudeReplies[T]) add(p *claudePart, begin func() T) T {
	id, userLines := claudeMessage{p.message, p.aside}, *c.userLinesOf(p.aside)
	r := c.open[id]
	if r == nil || p.message == "" || !r.goesOnWith(p, userLines > r.userLines) {
		if c.open == nil {
			c.open = map[claudeMessage]*claudeReply[T]{}
		}
		r = &claudeReply[T]{claudePart: *p, value: begin()}
		c.open[id] = r
	}
	r.userLines, r.calls, r.final = userLines, r.calls || p.calls, p.final
	if p.input > 0 {
		r.input = p.input
	}
	return r.value
}

// goesOnWith reports whether a part with the reply's message id is more of that reply. answered says that a user's line
// came between them. That happens within a reply too, when one of its calls returns before the next has been written.
func (r *claudeReply[T]) goesOnWith(p *claudePart, answered bool) bool {
	measured := r.input > 0 && p.input > 0
	switch {
	case r.request != "" && p.request != "":
		return r.request == p.request && (!answered || !measured || r.input == p.input)
	case !answered:
		return !r.final || !measured || r.input == p.input
	case !r.calls:
		return false
	case measured:
		return r.input == p.input
	}
	return !r.final && p.calls
}

// codexIdentities gives the replies of a Codex rollout their identities. A copy may have new times, and a subagent's may
// lack the replies that made calls, but it keeps the id of each task. The zero value is ready.
type codexIdentities struct {
	replies map[[2]string]int
}

// next returns the identity of a task's next reply, given the provider's id for the reply's first call, if it has one.
func (c *codexIdentities) next(task, firstCall string) []string {
	if len(task) < minUniqueID {
		return nil
	}
	if c.replies == nil {
		c.replies = map[[2]string]int{}
	}
	alike := [2]string{task, firstCall}
	c.replies[alike]++
	return []string{identityOf(task, firstCall, strconv.Itoa(c.replies[alike]))}
}

// inherits reports whether a task is older than the fork or subagent that has it. Version 7 UUIDs sort by their time.
func (m *codexMeta) inherits(task scalar) bool {
	const timeDigits = len("01a08a8b-9a80")
	timed := func(id scalar) bool { return len(id) == 36 && id[timeDigits+1] == '7' }
	return (m.ForkedFrom != "" || m.parent() != "") && timed(task) && timed(m.ID) && task[:timeDigits] < m.ID[:timeDigits]
}

// identifyCodexReplies waits for the end of the rollout, when each reply has all its calls.
func (c *conversation) identifyCodexReplies() {
	var identities codexIdentities
	for _, s := range c.steps {
		if s.turn == nil {
			continue
		}
		firstCall := ""
		if calls := s.turn.reply.Content.Calls(); len(calls) > 0 {
			firstCall = calls[0].ProviderID
		}
		s.turn.identity = identities.next(s.turn.task, firstCall)
	}
}
