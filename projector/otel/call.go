package otel

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// call is an execute_tool span. It runs from when the call first started or was held, to its outcome.
type call struct {
	*span
	callID, tool, args string
	digest             string // of what a person is asked to approve
	defined            bool
	ruling             eventlog.Ruled // the one that decided its gate, without its words
	started            eventlog.CallStarted
	starts             int
	runningSince       eventlog.Time

	begun, held, running, doubted, closed bool
	result                                string // as the model is shown it
}

func (f *tracer) openCalls(made []eventlog.ToolCall, ids []string) {
	f.closeCalls()
	for i, tc := range made[:min(len(made), len(ids), fold.MaxCalls)] {
		c := &call{
			span: f.begin(semconv.GenAIOperationNameExecuteTool), callID: ids[i], tool: cut(tc.Tool, maxNameBytes),
			args: f.quote(tc.Args, maxTextBytes), digest: tc.Digest(), defined: slices.Contains(f.setup.tools, tc.Tool),
		}
		c.id = spanID(c.trace, f.session, semconv.GenAIOperationNameExecuteTool, c.callID)
		c.name = spanName(semconv.GenAIOperationNameExecuteTool, c.tool)
		if !c.defined && !f.imported() { // backends index spans by name, and the model has made this one up
			c.name = spanName(semconv.GenAIOperationNameExecuteTool, "")
		}
		c.set(named(semconv.GenAIToolNameKey, c.tool), named(semconv.GenAIToolCallIDKey, c.callID), semconv.GenAIToolType("function"), keyTurn.Int(f.turn))
		f.calls = append(f.calls, c)
	}
}

func (f *tracer) call(id string) *call {
	if i := slices.IndexFunc(f.calls, func(c *call) bool { return c.callID == id }); i >= 0 {
		return f.calls[i]
	}
	return nil
}

// withOpen lets an input come too late for its call.
func (f *tracer) withOpen(id string, change func(*call)) {
	if c := f.call(id); c != nil && !c.closed {
		change(c)
	}
}

func (f *tracer) applyToCall(body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.Ruled:
		f.ruled(b)
	case *eventlog.Checked:
		f.checked(b)
	case *eventlog.CallHeld:
		f.withOpen(b.Call, func(c *call) { f.hold(c); f.note(c.span, named(keyControl, b.Control), f.remark(b.Message)) })
	case *eventlog.CallCleared:
		f.withOpen(b.Call, func(c *call) { c.held = false; f.note(c.span) })
	case *eventlog.ApprovalGiven:
		f.withOpen(b.Call, func(c *call) { f.approvalGiven(c, b) })
	case *eventlog.CallStarted:
		f.withOpen(b.Call, func(c *call) { f.callStarted(c, b) })
	case *eventlog.ToolReturned:
		f.withOpen(b.Call, func(c *call) { f.toolReturned(c, b) })
	case *eventlog.ChildReported:
		f.withOpen(b.Call, func(c *call) { c.running = c.running && b.Reason != "" })
	case *eventlog.CallDoubted:
		f.withOpen(b.Call, func(c *call) { f.callDoubted(c, b) })
	case *eventlog.DoubtResolved:
		f.withOpen(b.Call, func(c *call) { f.note(c.span, append(f.author(b.Author), named(keyOutcome, b.Outcome))...) })
	case *eventlog.CallClosed:
		f.withOpen(b.Call, func(c *call) {
			f.note(c.span, named(keyControl, b.Control))
			f.closeCall(c, b.Outcome, b.Message)
		})
	case *eventlog.TurnEnded:
		f.closeCalls()
	default:
		f.applyToRun(body)
	}
}

func (f *tracer) ruled(b *eventlog.Ruled) {
	if f.imported() { // no policy ruled on a transcript's calls
		return
	}
	ruling := []attribute.KeyValue{named(keyControl, b.Control), named(keyVerdict, b.Verdict)}
	f.measure(rulings, 1, ruling...)
	if b.Call == "" {
		f.note(f.runSpan(), append(ruling, f.remark(b.Message))...)
	}
	f.withOpen(b.Call, func(c *call) {
		if b.Verdict != eventlog.VerdictAllow {
			f.note(c.span, append(ruling, f.remark(b.Message))...)
		}
		if b.Advises() {
			return
		}
		c.ruling = eventlog.Ruled{Control: b.Control, Verdict: b.Verdict}
		if b.Verdict == eventlog.VerdictAsk {
			f.hold(c)
		} else if !b.Verdict.Admits() && b.Verdict != eventlog.VerdictStop {
			f.closeCall(c, eventlog.OutcomeNotRun, b.Message)
		}
	})
}

// checked notes a hook's objection on the run, since the span of a call has ended when its result is checked.
func (f *tracer) checked(b *eventlog.Checked) {
	if b.Verdict != "" && b.Verdict != eventlog.VerdictAllow {
		f.note(f.runSpan(), named(keyPoint, b.Point), named(keyVerdict, b.Verdict), named(semconv.GenAIToolCallIDKey, b.Call), f.remark(b.Message))
		f.measure(rulings, 1, named(keyControl, "hooks."+b.Point), named(keyVerdict, b.Verdict))
	}
	if c := f.call(b.Call); c != nil && b.Replaces {
		c.result = f.quote(b.Content.Text(), maxTextBytes)
	}
}

func (c *call) beginAt(now eventlog.Time) {
	if !c.begun {
		c.begun, c.start = true, now
	}
}

func (f *tracer) hold(c *call) {
	c.beginAt(f.now)
	c.held = true
}

func (f *tracer) approvalGiven(c *call, b *eventlog.ApprovalGiven) {
	if !c.held || b.Digest != c.digest {
		return
	}
	c.held = false
	f.note(c.span, append(f.author(b.Author), keyGranted.Bool(b.Granted))...)
	if b.Granted && b.Args != "" {
		c.args, c.digest = f.quote(b.Args, maxTextBytes), eventlog.ToolCall{Tool: c.tool, Args: b.Args}.Digest()
	}
}

func (f *tracer) callStarted(c *call, b *eventlog.CallStarted) {
	if c.begun {
		f.note(c.span)
	}
	c.beginAt(f.now)
	c.started, c.running, c.runningSince, c.held = *b, true, f.now, false
	c.starts++
}

func (f *tracer) toolReturned(c *call, b *eventlog.ToolReturned) {
	switch {
	case !c.running:
	case b.InDoubt:
		c.running = false
		f.note(c.span, f.remark(b.Content.Text()))
	default:
		f.closeCall(c, b.Outcome, b.Content.Text())
		if b.Outcome.Ran() {
			f.measureTime(c.runningSince, f.now, semconv.GenAIOperationNameExecuteTool, f.toolDimension(c), named(semconv.ErrorTypeKey, c.errorType))
		}
	}
}

func (f *tracer) callDoubted(c *call, b *eventlog.CallDoubted) {
	f.note(c.span, f.remark(b.Message))
	if !c.doubted {
		f.measure(doubts, 1, f.toolDimension(c))
	}
	c.doubted = true
}

func (f *tracer) interruptCalls() {
	for _, c := range f.calls {
		if c.running && !c.closed {
			c.running = false
			f.note(c.span)
		}
	}
}

// closeCall takes it for no error that a call was kept from running, or that a transcript lacks its result.
func (f *tracer) closeCall(c *call, outcome eventlog.Outcome, result string) {
	c.closed, c.result = true, f.quote(result, maxTextBytes)
	switch {
	case outcome == eventlog.OutcomeError:
		c.fail("tool_error", f.quote(result, maxRemarkBytes))
	case outcome == eventlog.OutcomeUnknown && !f.imported():
		c.fail("outcome_unknown", f.quote(result, maxRemarkBytes))
	}
	c.set(named(keyOutcome, outcome), onlyIf(c.result != "", semconv.GenAIToolCallResultKey.String(c.result)))
	f.measure(toolCalls, 1, f.toolDimension(c), named(keyOutcome, outcome))
	f.finishCall(c, f.now)
}

func (f *tracer) finishCall(c *call, end eventlog.Time) {
	c.beginAt(cmp.Or(end, c.start))
	c.end = end
	c.set(named(keyControl, c.ruling.Control), named(keyVerdict, c.ruling.Verdict), named(keyEffect, c.started.Effect), named(keyChild, c.started.Child),
		onlyIf(!f.imported(), keyStarts.Int(c.starts)), onlyIf(c.args != "", semconv.GenAIToolCallArgumentsKey.String(c.args)))
	f.finish(c.span)
}

// closeCalls ends a turn. In a sound log, every call has its outcome by then.
func (f *tracer) closeCalls() {
	var results eventlog.Content
	for _, c := range f.calls {
		if !c.closed {
			f.closeCall(c, eventlog.OutcomeUnknown, "")
		}
		results = append(results, eventlog.Block{Result: &eventlog.ToolResult{Call: c.callID, Content: eventlog.Text(c.result)}})
	}
	f.calls = nil
	f.talk.unanswered = f.talk.unanswered.with(f.message(eventlog.RoleTool, results, ""))
}

// toolDimension keeps the names that a model makes up out of the metrics. A transcript need not define its tools.
func (f *tracer) toolDimension(c *call) attribute.KeyValue {
	if !c.defined && !f.imported() {
		return semconv.GenAIToolName(other)
	}
	return named(semconv.GenAIToolNameKey, c.tool)
}
