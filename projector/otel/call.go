package otel

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
)

// call is an execute_tool span. It runs from when the call first started or was held, to its outcome.
type call struct {
	*span
	*timeline.Call
	defined bool // the agent has this tool
	begun   bool // the span has its start time
	doubted bool // the call has been counted as in doubt
}

func (f *tracer) openCalls(calls []*timeline.Call) {
	f.closeCalls()
	for _, made := range calls {
		c := &call{span: f.begin(semconv.GenAIOperationNameExecuteTool), Call: made, defined: slices.Contains(f.setup.tools, made.Tool)}
		c.id = spanID(c.trace, f.session, semconv.GenAIOperationNameExecuteTool, c.ID)
		c.name = spanName(semconv.GenAIOperationNameExecuteTool, c.Tool)
		if !c.defined && !f.imported() { // Backends index spans by name, and the model has made this name up.
			c.name = spanName(semconv.GenAIOperationNameExecuteTool, "")
		}
		c.set(named(semconv.GenAIToolNameKey, c.Tool), named(semconv.GenAIToolCallIDKey, c.ID), semconv.GenAIToolType("function"), keyTurn.Int(c.Turn))
		f.calls = append(f.calls, c)
	}
}

// callOf returns the span of a call of the current turn, or nil.
func (f *tracer) callOf(made *timeline.Call) *call {
	if made == nil || made.Place > len(f.calls) || f.calls[made.Place-1].Call != made {
		return nil
	}
	return f.calls[made.Place-1]
}

// traceCalls takes the events about tool calls, and the verdicts of controls and hooks.
func (f *tracer) traceCalls(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if f.imported() { // No policy ruled on a transcript's calls.
			break
		}
		f.measure(rulings, 1, named(keyControl, b.Control), named(keyVerdict, b.Verdict))
		if b.Call == "" {
			f.noteRuling(f.runSpan(), b)
		}
	case *eventlog.Checked:
		f.checked(b)
	case *eventlog.Claimed:
		for _, interrupted := range step.Interrupted {
			if c := f.callOf(interrupted); c != nil {
				f.note(c.span)
			}
		}
	case *eventlog.TurnEnded, *eventlog.Ended:
		f.closeCalls()
	}
	if c := f.callOf(step.Call); c != nil && step.From != fold.StageClosed {
		f.traceOpenCall(c, step)
	}
}

// traceOpenCall takes an event about a call that had no outcome before it.
func (f *tracer) traceOpenCall(c *call, step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			f.noteRuling(c.span, b)
		}
	case *eventlog.CallHeld:
		f.note(c.span, named(keyControl, b.Control), f.remark(b.Message))
	case *eventlog.CallCleared:
		f.note(c.span)
	case *eventlog.ApprovalGiven:
		if step.Moved() {
			f.note(c.span, append(f.author(b.Author), keyGranted.Bool(b.Granted))...)
		}
	case *eventlog.CallStarted:
		if c.begun {
			f.note(c.span)
		}
	case *eventlog.ToolReturned:
		if step.Moved() && b.InDoubt {
			f.note(c.span, f.remark(b.Content.Text()))
		}
	case *eventlog.CallDoubted:
		f.callDoubted(c, b)
	case *eventlog.DoubtResolved:
		f.note(c.span, append(f.author(b.Author), named(keyOutcome, b.Outcome))...)
	case *eventlog.CallClosed:
		f.note(c.span, named(keyControl, b.Control))
	}
	if c.Stage == fold.StageHeld || c.Stage == fold.StageRunning {
		c.beginAt(f.now)
	}
	if step.Closes() {
		f.closeCall(c, c.Outcome)
	}
	if _, returned := step.Body.(*eventlog.ToolReturned); returned && step.Closes() && c.Outcome.Ran() {
		f.measureTime(c.StartedAt, f.now, semconv.GenAIOperationNameExecuteTool, f.toolDimension(c), named(semconv.ErrorTypeKey, c.errorType))
	}
}

func (f *tracer) noteRuling(on *span, b *eventlog.Ruled) {
	f.note(on, named(keyControl, b.Control), named(keyVerdict, b.Verdict), f.remark(b.Message))
}

// checked puts a hook's objection on the run's span, since a call's span has ended by the time its result is checked.
func (f *tracer) checked(b *eventlog.Checked) {
	if b.Verdict != "" && b.Verdict != eventlog.VerdictAllow {
		f.note(f.runSpan(), named(keyPoint, b.Point), named(keyVerdict, b.Verdict), named(semconv.GenAIToolCallIDKey, b.Call), f.remark(b.Message))
		f.measure(rulings, 1, named(keyControl, "hooks."+b.Point), named(keyVerdict, b.Verdict))
	}
}

func (c *call) beginAt(now eventlog.Time) {
	if !c.begun {
		c.begun, c.start = true, now
	}
}

func (f *tracer) callDoubted(c *call, b *eventlog.CallDoubted) {
	f.note(c.span, f.remark(b.Message))
	if !c.doubted {
		f.measure(doubts, 1, f.toolDimension(c))
	}
	c.doubted = true
}

// closeCall ends a call's span. It is no error that a call was kept from running, or that a transcript lacks its result.
func (f *tracer) closeCall(c *call, outcome eventlog.Outcome) {
	result := c.Result.Text()
	switch {
	case outcome == eventlog.OutcomeError:
		c.fail("tool_error", f.quote(result, maxRemarkBytes))
	case outcome == eventlog.OutcomeUnknown && !f.imported():
		c.fail("outcome_unknown", f.quote(result, maxRemarkBytes))
	}
	result = f.quote(result, maxTextBytes)
	c.set(named(keyOutcome, outcome), onlyIf(result != "", semconv.GenAIToolCallResultKey.String(result)))
	f.measure(toolCalls, 1, f.toolDimension(c), named(keyOutcome, outcome))
	f.finishCall(c, f.now)
}

func (f *tracer) finishCall(c *call, end eventlog.Time) {
	c.beginAt(cmp.Or(end, c.start))
	c.end = end
	own, args := !f.imported(), f.quote(c.Args, maxTextBytes)
	c.set(onlyIf(own, named(keyControl, c.Ruling.Control)), onlyIf(own, named(keyVerdict, c.Ruling.Verdict)),
		named(keyEffect, c.Effect), named(keyChild, c.Child),
		onlyIf(own, keyStarts.Int(c.Starts)), onlyIf(args != "", semconv.GenAIToolCallArgumentsKey.String(args)))
	f.finish(c.span)
}

// closeCalls ends a turn, whose results become input to the next request. In a sound log, every call has its outcome by then.
func (f *tracer) closeCalls() {
	var results eventlog.Content
	for _, c := range f.calls {
		if !c.Finished() {
			f.closeCall(c, eventlog.OutcomeUnknown)
		}
		results = append(results, eventlog.Block{Result: &eventlog.ToolResult{Call: c.ID, Content: c.Result}})
	}
	f.calls = nil
	f.talk.unanswered = f.talk.unanswered.with(f.message(eventlog.RoleTool, results, ""))
}

// toolDimension keeps the names that a model makes up out of the metrics. A transcript need not define its tools.
func (f *tracer) toolDimension(c *call) attribute.KeyValue {
	if !c.defined && !f.imported() {
		return semconv.GenAIToolName(other)
	}
	return named(semconv.GenAIToolNameKey, c.Tool)
}
