package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// tracedCall is a call of a reply, with the span of the tool that ran it if there is one.
type tracedCall struct {
	*eventlog.ToolCall
	run *operation
}

// canonicalArguments is the same for arguments that differ only in spacing and in the order of their keys.
func canonicalArguments(args string) string {
	text, err := jsontext.AppendFormat(nil, args, lenient, jsontext.ReorderRawObjects(true))
	if err != nil {
		return args
	}
	return string(text)
}

func sameArguments(a, b string) bool { return a == b || canonicalArguments(a) == canonicalArguments(b) }

// cutMark ends a text that our own spans have cut short.
const cutMark = "[…]"

// lacksArguments reports whether a block is a call whose arguments were left out of the trace, or cut short.
func lacksArguments(b eventlog.Block) bool {
	return b.Call != nil && (b.Call.Args == "" || strings.HasSuffix(b.Call.Args, cutMark))
}

// maxRepliesBack bounds how many replies before a tool's span are searched for its call. It is more than the last one
// only where agents work side by side in one session.
const maxRepliesBack = 16

// joinCalls gives each reply its calls, and each call its tool's span. A span that no recorded call accounts for is one
// more call of the reply before it. It returns the spans that come before any reply.
func joinCalls(replies, tools []*operation) (calls [][]tracedCall, early []*operation) {
	calls = make([][]tracedCall, len(replies))
	for i, o := range replies {
		if output := o.exchanged.output; output != nil {
			for _, b := range output.blocks {
				if b.Call != nil {
					calls[i] = append(calls[i], tracedCall{ToolCall: b.Call})
				}
			}
		}
	}
	for _, run := range tools {
		before, _ := slices.BinarySearchFunc(replies, run, func(reply, run *operation) int {
			if reply.isOurs() && run.isOurs() {
				return cmp.Or(cmp.Compare(placeInLog(reply.Span), placeInLog(run.Span)), -1)
			}
			return cmp.Or(cmp.Compare(reply.Start, run.Start), cmp.Compare(reply.End, run.End), -1)
		})
		switch found := callOf(run.ran, calls[max(before-maxRepliesBack, 0):before]); {
		case found != nil:
			found.run = run // Of several attempts, the last has the outcome.
			found.Args = cmp.Or(found.Args, run.ran.call.Args)
		case before == 0:
			early = append(early, run)
		default:
			calls[before-1] = append(calls[before-1], tracedCall{new(run.ran.call), run})
		}
	}
	return calls, early
}

// callOf finds the call that a tool ran, going by the id, then by the arguments, and in the last reply by the name alone.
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
	return cmp.Or(find(last, sameID), find(replies, func(c *tracedCall) bool { return mayBe(c) && sameArguments(c.Args, r.call.Args) }), find(last, mayBe))
}

// settle adds what a tool's span says to the result that the next request showed the model, if it showed one.
func (c *call) settle(run *operation) {
	r := run.ran
	if run.isOurs() && r.outcome == "" { // It was still under way.
		return
	}
	if c.result == nil || len(c.result.Content) == 0 {
		c.result = resultBlock("", r.result, c.result != nil && c.result.Outcome == eventlog.OutcomeError)[0].Result
	}
	if r.outcome.Ran() || r.outcome == eventlog.OutcomeNotRun || r.outcome == eventlog.OutcomeRefused {
		c.result.Outcome = r.outcome
	}
	c.at = spanTime(run.End)
}
