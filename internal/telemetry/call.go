package telemetry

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

func (t *tracer) openCalls(calls []*timeline.Call) {
	t.closeCalls()
	t.addCalls(calls)
}

func (t *tracer) addCalls(calls []*timeline.Call) {
	for _, paired := range calls {
		c := &call{span: t.begin(semconv.GenAIOperationNameExecuteTool), Call: paired, defined: slices.Contains(t.setup.tools, paired.Tool)}
		c.id = spanID(c.trace, t.session, semconv.GenAIOperationNameExecuteTool, c.ID)
		c.name = spanName(semconv.GenAIOperationNameExecuteTool, c.Tool)
		if !c.defined && !t.imported() { // Backends index spans by name, and the model has made this name up.
			c.name = spanName(semconv.GenAIOperationNameExecuteTool, "")
		}
		c.set(named(semconv.GenAIToolNameKey, c.Tool), named(semconv.GenAIToolCallIDKey, c.ID), semconv.GenAIToolType("function"), keyTurn.Int(c.Turn))
		t.calls = append(t.calls, c)
	}
}

// callOf returns the span of a call of the current turn, or nil.
func (t *tracer) callOf(paired *timeline.Call) *call {
	if paired == nil || paired.Position > len(t.calls) || t.calls[paired.Position-1].Call != paired {
		return nil
	}
	return t.calls[paired.Position-1]
}

func (t *tracer) answersOwnCall(b *eventlog.UserSpoke) bool {
	return slices.ContainsFunc(t.calls, func(c *call) bool { return c.ID == b.Answers })
}

// traceCalls takes the events about tool calls, and the verdicts of controls and hooks.
func (t *tracer) traceCalls(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if t.imported() { // No policy ruled on a transcript's calls.
			break
		}
		t.measure(rulings, 1, named(keyControl, b.Control), named(keyVerdict, b.Verdict))
		if b.Call == "" {
			t.addRuling(t.runSpan(), b)
		}
	case *eventlog.Checked:
		t.checked(b)
	case *eventlog.Claimed:
		for _, interrupted := range step.Interrupted {
			if c := t.callOf(interrupted); c != nil {
				t.addEvent(c.span)
			}
		}
	case *eventlog.CallCompleted:
		if b.Late { // The call's span has ended, or soon will.
			t.addEvent(t.runSpan(), append(t.author(b.Author), named(keyOutcome, b.Outcome), named(semconv.GenAIToolCallIDKey, b.Call))...)
		}
	case *eventlog.TurnEnded, *eventlog.Ended:
		t.closeCalls()
	}
	if c := t.callOf(step.Call); c != nil && step.From != fold.StageClosed {
		t.traceOpenCall(c, step)
	}
}

// traceOpenCall takes an event about a call that had no outcome before it.
func (t *tracer) traceOpenCall(c *call, step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			t.addRuling(c.span, b)
		}
	case *eventlog.CallHeld:
		t.addEvent(c.span, named(keyControl, b.Control), t.remark(b.Message))
	case *eventlog.CallCleared:
		t.addEvent(c.span)
	case *eventlog.ApprovalGiven:
		if step.Moved() {
			t.addEvent(c.span, append(t.author(b.Author), keyGranted.Bool(b.Granted))...)
		}
	case *eventlog.CallStarted:
		if c.begun {
			t.addEvent(c.span)
		}
	case *eventlog.ToolReturned:
		if step.Moved() && b.InDoubt {
			t.addEvent(c.span, t.remark(b.Content.Text()))
		}
	case *eventlog.CallDoubted:
		t.callDoubted(c, b)
	case *eventlog.DoubtResolved:
		t.addEvent(c.span, append(t.author(b.Author), named(keyOutcome, b.Outcome))...)
	case *eventlog.CallSuspended:
		t.addEvent(c.span, t.remark(b.Note))
	case *eventlog.CallCompleted:
		if !b.Late {
			t.addEvent(c.span, append(t.author(b.Author), named(keyOutcome, b.Outcome))...)
		}
	case *eventlog.CallClosed:
		t.addEvent(c.span, named(keyControl, b.Control))
	}
	if c.Stage == fold.StageHeld || c.Stage == fold.StageRunning {
		c.beginAt(t.now)
	}
	if step.Closes() {
		t.closeCall(c, c.Outcome)
	}
	if _, returned := step.Body.(*eventlog.ToolReturned); returned && step.Closes() && c.Outcome.Ran() {
		t.measureTime(c.StartedAt, t.now, semconv.GenAIOperationNameExecuteTool, t.toolDimension(c), named(semconv.ErrorTypeKey, c.errorType))
	}
}

func (t *tracer) addRuling(on *span, b *eventlog.Ruled) {
	t.addEvent(on, named(keyControl, b.Control), named(keyVerdict, b.Verdict), t.remark(b.Message))
}

// checked puts a hook's objection on the run's span, since a call's span has ended by the time its result is checked.
func (t *tracer) checked(b *eventlog.Checked) {
	if b.Verdict != "" && b.Verdict != eventlog.VerdictAllow {
		t.addEvent(t.runSpan(), named(keyPoint, b.Point), named(keyVerdict, b.Verdict), named(semconv.GenAIToolCallIDKey, b.Call), t.remark(b.Message))
		t.measure(rulings, 1, named(keyControl, "hooks."+b.Point), named(keyVerdict, b.Verdict))
	}
}

func (c *call) beginAt(now eventlog.Time) {
	if !c.begun {
		c.begun, c.start = true, now
	}
}

func (t *tracer) callDoubted(c *call, b *eventlog.CallDoubted) {
	t.addEvent(c.span, t.remark(b.Message))
	if !c.doubted {
		t.measure(doubts, 1, t.toolDimension(c))
	}
	c.doubted = true
}

// closeCall ends a call's span. It is no error that a call was kept from running, or that a transcript lacks its result.
func (t *tracer) closeCall(c *call, outcome eventlog.Outcome) {
	result := c.Result.Text()
	switch {
	case outcome == eventlog.OutcomeError:
		c.fail("tool_error", t.quote(result, maxRemarkBytes))
	case outcome == eventlog.OutcomeUnknown && !t.imported():
		c.fail("outcome_unknown", t.quote(result, maxRemarkBytes))
	}
	result = t.quote(result, maxTextBytes)
	c.set(named(keyOutcome, outcome), onlyIf(result != "", semconv.GenAIToolCallResultKey.String(result)))
	t.measure(toolCalls, 1, t.toolDimension(c), named(keyOutcome, outcome))
	t.finishCall(c, t.now)
}

func (t *tracer) finishCall(c *call, end eventlog.Time) {
	c.beginAt(cmp.Or(end, c.start))
	c.end = end
	own, args := !t.imported(), t.quote(c.Args, maxTextBytes)
	c.set(onlyIf(own, named(keyControl, c.Ruling.Control)), onlyIf(own, named(keyVerdict, c.Ruling.Verdict)),
		named(keyEffect, c.Effect), named(keyChild, c.Child),
		onlyIf(own, keyStarts.Int(c.Starts)), onlyIf(args != "", semconv.GenAIToolCallArgumentsKey.String(args)))
	t.finish(c.span)
}

// closeCalls ends a turn, whose results become input to the next request. In a sound log, every call has its outcome by then.
func (t *tracer) closeCalls() {
	var results eventlog.Content
	for _, c := range t.calls {
		if !c.Finished() {
			t.closeCall(c, eventlog.OutcomeUnknown)
		}
		results = append(results, eventlog.Block{Result: &eventlog.ToolResult{Call: c.ID, Content: c.Result}})
	}
	t.calls = nil
	t.messages.unanswered = t.messages.unanswered.with(t.message(eventlog.RoleTool, results, ""))
}

// toolDimension keeps the names that a model makes up out of the metrics. A transcript need not define its tools.
func (t *tracer) toolDimension(c *call) attribute.KeyValue {
	if !c.defined && !t.imported() {
		return semconv.GenAIToolName(other)
	}
	return named(semconv.GenAIToolNameKey, c.Tool)
}
