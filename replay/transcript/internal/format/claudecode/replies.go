package claudecode

import (
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/observed"
)

// replyPart is what one assistant line says about the reply that it belongs to.
type replyPart struct {
	message, request, uuid string // the ids of the message, of the API request and of the line
	at                     eventlog.Time
	input                  int64 // the tokens of the prompt, or zero if they are not known
	calls                  bool  // it has a tool call
	final                  bool  // it has a stop reason
	aside                  bool
}

// identity returns the identity of the reply that this part begins. A copy keeps the message's id, and also either the
// line's id or its time. The message's id alone proves nothing, since some gateways give every reply the same one.
func (p *replyPart) identity() (identity []string) {
	if p.uuid != "" {
		identity = append(identity, observed.Identity(p.message, p.uuid))
	}
	at := strconv.FormatInt(int64(p.at), 10)
	switch {
	case p.at == 0 || p.message == "":
	case len(p.message) >= observed.MinUniqueID:
		identity = append(identity, observed.Identity(p.message, at))
	default:
		identity = append(identity, observed.Identity(p.message, at, strconv.FormatInt(p.input, 10)))
	}
	return identity
}

// replyJoiner joins assistant lines into replies, and keeps a T for each reply. The zero value is ready to use.
type replyJoiner[T any] struct {
	open      map[messageKey]*openReply[T]
	userLines [2]int // how many user lines the session and its inline subagents have had
}

type messageKey struct {
	id    string
	aside bool
}

type openReply[T any] struct {
	replyPart     // all its parts so far, taken together
	userLines int // how many had been read when its latest part came
	value     T
}

// userLine counts a user line, which may hold a tool's result.
func (c *replyJoiner[T]) userLine(aside bool) { *c.userLinesOf(aside)++ }

func (c *replyJoiner[T]) userLinesOf(aside bool) *int {
	if aside {
		return &c.userLines[1]
	}
	return &c.userLines[0]
}

// add returns the value of the reply that a part belongs to. If the part begins a reply, begin makes that value.
func (c *replyJoiner[T]) add(p *replyPart, begin func() T) T {
	id, userLines := messageKey{p.message, p.aside}, *c.userLinesOf(p.aside)
	r := c.open[id]
	if r == nil || p.message == "" || !r.continuesWith(p, userLines > r.userLines) {
		if c.open == nil {
			c.open = map[messageKey]*openReply[T]{}
		}
		r = &openReply[T]{replyPart: *p, value: begin()}
		c.open[id] = r
	}
	r.userLines, r.calls, r.final = userLines, r.calls || p.calls, p.final
	if p.input > 0 {
		r.input = p.input
	}
	return r.value
}

// continuesWith reports whether a part with the same message id belongs to this reply. answered says that a user line
// came between them. That can happen within a reply too, when one of its calls returns before the next has been
// written.
func (r *openReply[T]) continuesWith(p *replyPart, answered bool) bool {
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
