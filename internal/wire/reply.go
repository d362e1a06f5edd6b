package wire

import (
	"errors"
	"io"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
)

var (
	// ErrIncomplete means that a stream stopped before its final event.
	ErrIncomplete = errors.New("the stream ended before the reply did")
	// ErrTooLarge means that a reply, or one line of it, is over the size that we are willing to read.
	ErrTooLarge = errors.New("the reply is too large")
)

// Assembler builds one reply from the body of a response. Each format implements it.
type Assembler interface {
	// Event takes the data of one server-sent event, and reports whether that event ends the stream.
	Event(data []byte) (last bool, err error)
	// Body takes the whole body of a response that was not streamed.
	Body(body []byte) error
	// Reply returns the reply once the input has ended. It returns ErrIncomplete if the input ended too early.
	Reply() (eventlog.Content, eventlog.Finish, error)
	// Usage returns the usage that the server has reported so far, or nil.
	Usage() *eventlog.Usage
	// CallTokens estimates the tokens of tool calls received so far, which are billed even if the stream breaks off.
	CallTokens() int
}

// Reply is a model's reply, in the event log's terms.
type Reply struct {
	Content eventlog.Content
	Finish  eventlog.Finish
	// Usage is nil if the server reported none, or none that can be believed.
	Usage *eventlog.Usage
	// Passes divide Usage if the provider ran more than one pass for the reply.
	Passes []eventlog.ModelUsage
}

// ReadReply reads the body of a successful response, streamed or not, through an assembler. With an error, the reply
// holds only the usage that had been reported by then. The caller must bound the size of the body.
func ReadReply(body io.Reader, into Assembler) (Reply, error) {
	var reply Reply
	err := readBody(body, into)
	if err == nil {
		reply.Content, reply.Finish, err = into.Reply()
	}
	reply.Content = withoutDuplicateCalls(reply.Content)
	reply.Usage, reply.Passes = usageOf(into)
	return reply, err
}

// usageOf returns the total usage that an assembler has seen. If the assembler has a method Iterations, it also returns
// the usage of each of the provider's passes.
func usageOf(from Assembler) (*eventlog.Usage, []eventlog.ModelUsage) {
	own := from.Usage()
	var iterations []pricing.Iteration
	if iterated, ok := from.(interface{ Iterations() []pricing.Iteration }); ok {
		iterations = iterated.Iterations()
	}
	if own == nil || !plausible(*own) || slices.ContainsFunc(iterations, func(it pricing.Iteration) bool { return !plausible(it.Usage) }) {
		return nil, nil
	}
	total, passes := pricing.Passes(*own, iterations)
	return &total, passes
}

// plausible is false if a count is negative, or so large that a sum could overflow. Either would refund a budget.
func plausible(u eventlog.Usage) bool {
	const maxTokens = 1e12
	return min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.CacheWrite1h) >= 0 && max(u.Input, u.Output, u.CacheRead, u.CacheWrite) <= maxTokens
}

// NewCall returns a tool call of a reply that ended with finish, or nil if the call's arguments may have been cut off.
func NewCall(id, tool, args string, finish eventlog.Finish) *eventlog.ToolCall {
	switch {
	case finish != eventlog.FinishComplete && finish != eventlog.FinishPaused && !IsJSON(args):
		return nil
	case args == "" || args == "null":
		args = "{}"
	}
	return &eventlog.ToolCall{ProviderID: id, Tool: tool, Args: args}
}

// Emitter receives the text of a reply piece by piece, as it arrives. A nil Emitter discards it.
type Emitter func(text string, reasoning bool)

// Text emits a piece of the answer, unless the piece is empty.
func (e Emitter) Text(text string) { e.emit(text, false) }

// Reasoning emits a piece of the reasoning, unless the piece is empty.
func (e Emitter) Reasoning(text string) { e.emit(text, true) }

func (e Emitter) emit(text string, reasoning bool) {
	if e != nil && text != "" {
		e(text, reasoning)
	}
}
