package traces

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
)

// tracedCall is a call of a reply, with the span of the tool that ran it if there is one.
type tracedCall struct {
	*eventlog.ToolCall
	run *operation
}

func sameArguments(a, b string) bool { return a == b || loose.Canonical(a) == loose.Canonical(b) }

// cutMark ends a text that our own spans have cut short.
const cutMark = "[…]"

// lacksArguments reports whether a block is a call whose arguments were left out of the trace, or cut short.
func lacksArguments(b eventlog.Block) bool {
	return b.Call != nil && (b.Call.Args == "" || strings.HasSuffix(b.Call.Args, cutMark))
}

// maxRepliesBack bounds how many replies before a tool's span are searched for its call. The call is in the last one,
// unless agents work side by side in one session.
const maxRepliesBack = 16

// joinCalls returns the calls of each reply, each with its tool's span. A span that matches no recorded call becomes
// one more call of the reply before it. early has the spans that come before any reply.
func joinCalls(replies, tools []*operation) (calls [][]tracedCall, early []*operation) {
	calls = make([][]tracedCall, len(replies))
	for i, o := range replies {
		if output := o.exchange.output; output != nil {
			for _, b := range output.Blocks {
				if b.Call != nil {
					calls[i] = append(calls[i], tracedCall{ToolCall: b.Call})
				}
			}
		}
	}
	for _, span := range tools {
		before, _ := slices.BinarySearchFunc(replies, span, func(reply, span *operation) int {
			if reply.isOurs() && span.isOurs() {
				return cmp.Or(cmp.Compare(logSeq(reply.Span), logSeq(span.Span)), -1)
			}
			return cmp.Or(cmp.Compare(reply.Start, span.Start), cmp.Compare(reply.End, span.End), -1)
		})
		switch found := callOf(span.run, calls[max(before-maxRepliesBack, 0):before]); {
		case found != nil:
			found.run = span // Of several attempts, the last has the outcome.
			found.Args = cmp.Or(found.Args, span.run.call.Args)
		case before == 0:
			early = append(early, span)
		default:
			calls[before-1] = append(calls[before-1], tracedCall{new(span.run.call), span})
		}
	}
	return calls, early
}

// callOf finds the call that a tool's span belongs to: by its id, then by its arguments, and in the last reply by its
// name alone.
func callOf(r *toolRun, replies [][]tracedCall) *tracedCall {
	id := r.call.ProviderID
	sameID := func(c *tracedCall) bool { return id != "" && c.ProviderID == id }
	mayBe := func(c *tracedCall) bool {
		return c.run == nil && c.Tool == r.call.Tool && (id == "" || c.ProviderID == "")
	}
	find := func(replies [][]tracedCall, is func(*tracedCall) bool) *tracedCall {
		for _, calls := range slices.Backward(replies) {
			for i := range calls[:min(len(calls), fold.MaxCalls)] {
				if is(&calls[i]) {
					return &calls[i]
				}
			}
		}
		return nil
	}
	last := replies[max(len(replies)-1, 0):]
	if found := find(replies, func(c *tracedCall) bool { return sameID(c) && c.run == nil }); found != nil {
		return found
	}
	sameCall := func(c *tracedCall) bool { return mayBe(c) && sameArguments(c.Args, r.call.Args) }
	return cmp.Or(find(last, sameID), find(replies, sameCall), find(last, mayBe))
}

// applyRun completes a call from its tool's span. If the next request showed the model a result, that text is kept.
func applyRun(c *observed.Call, span *operation) {
	r := span.run
	if span.isOurs() && r.outcome == "" { // It was still under way.
		return
	}
	if c.Result == nil || len(c.Result.Content) == 0 {
		c.Result = resultBlock("", r.result, c.Result != nil && c.Result.Outcome == eventlog.OutcomeError)[0].Result
	}
	if r.outcome.Ran() || r.outcome == eventlog.OutcomeNotRun || r.outcome == eventlog.OutcomeRefused {
		c.Result.Outcome = r.outcome
	}
	c.At = spanTime(span.End)
}
