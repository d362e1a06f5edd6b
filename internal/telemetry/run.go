package telemetry

import (
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
)

// run is an invoke_agent span: a session's work from one point of rest to the next.
type run struct {
	*span
	model  model
	spend  projector.Spend
	answer messages
}

// beginsRun reports whether an event shows the runtime at work. A user's message does not: it may repeat a key, or wait
// while the session is paused.
func beginsRun(body eventlog.Body) bool {
	switch body.(type) {
	case *eventlog.Paused:
		return false
	case eventlog.Decision, *eventlog.Throttled:
		return true
	}
	return false
}

func (t *tracer) runSpan() *span {
	if t.run == nil {
		return nil
	}
	return t.run.span
}

func (t *tracer) beginRun() {
	s := t.begin(semconv.GenAIOperationNameInvokeAgent)
	s.name = spanName(semconv.GenAIOperationNameInvokeAgent, t.agent)
	if t.parentCall != "" && t.root != t.session {
		s.parent = spanID(s.trace, t.parent, semconv.GenAIOperationNameExecuteTool, t.parentCall)
	}
	s.set(named(keyParent, t.parent), named(keyForkOf, t.forkOf), flag(keyProgram, t.setup.program),
		instructions(t.setup.prompt), t.messages.inbox.as(semconv.GenAIInputMessagesKey))
	if t.imported() {
		s.set(named(keyFormat, t.origin.Format))
	}
	t.run = &run{span: s, model: t.setup.model}
}

func (t *tracer) endRun(b *eventlog.Ended) {
	status := fold.StatusAfter(b.Reason)
	if status != projector.StatusCompleted && b.Reason != eventlog.StopCancelled && b.Reason != eventlog.StopExplicit {
		t.run.fail(truncate(string(b.Reason), maxNameBytes), t.quote(b.Message, maxRemarkBytes))
	}
	t.run.set(named(keyStatus, status), named(keyStopReason, b.Reason), named(keyControl, b.Control), t.run.answer.as(semconv.GenAIOutputMessagesKey))
	t.measure(stops, 1, named(keyStatus, status), named(keyStopReason, b.Reason))
	t.finishRun()
	t.onFallback = false
}

// finishRun ends the run's span. It leaves out a sum of tokens or money that is only a lower bound.
func (t *tracer) finishRun() {
	spend := t.run.spend
	if spend.Unmetered+spend.Interrupted > 0 {
		spend.Usage = nil
	}
	if spend.Unpriced+spend.Interrupted > 0 {
		spend.Cost = nil
	}
	if !t.setup.program {
		t.run.set(t.run.model.identity()...)
	}
	t.run.set(spent(spend.Usage, spend.Cost)...)
	for _, key := range sorting.Keys(t.labels) {
		t.run.set(named(keyLabel+attribute.Key(key), t.labels[key]))
	}
	t.finish(t.run.span)
	t.run = nil
}

// traceSteering adds an event to the run's span for whatever steered the work. While the session is at rest there is no
// such span, and nothing is added.
func (t *tracer) traceSteering(body eventlog.Body) {
	on := t.runSpan()
	switch b := body.(type) {
	case *eventlog.Retried:
		t.onFallback = b.Fallback || t.onFallback && !b.Back
		t.addEvent(on, named(keyControl, b.Control), flag(keyFallback, b.Fallback))
	case *eventlog.ReplyRejected:
		t.addEvent(on, named(keyControl, b.Control), t.remark(b.Message))
	case *eventlog.SentBack:
		t.addEvent(on, named(keyControl, b.Control), t.remark(b.Message))
	case *eventlog.Clipped:
		t.addEvent(on, named(keyControl, b.Control), counted(keyTokensBefore, b.Before), counted(keyTokensAfter, b.After))
	case *eventlog.Compacted:
		t.addEvent(on, named(keyControl, b.Control), named(keyMethod, b.Method), counted(keyTokensBefore, b.Before), counted(keyTokensAfter, b.After), t.remark(b.Why))
	case *eventlog.Reviewed:
		t.addEvent(on, named(keyControl, b.Control), keyOnTrack.Bool(b.OnTrack), t.remark(b.Reason))
	case *eventlog.AuxCallFailed:
		t.onFallback = false
		t.addEvent(on, named(keyControl, b.Control), named(keyPurpose, b.Purpose), t.remark(b.Message))
	case *eventlog.Throttled:
		t.addEvent(on, named(keyControl, b.Control), t.remark(b.Message))
	case *eventlog.Paused:
		t.addEvent(on, named(keyControl, b.Control), t.remark(b.Message))
	case *eventlog.Resumed:
		t.addEvent(on, t.author(b.Author)...)
	case *eventlog.Amended:
		t.addEvent(on, t.author(b.Author)...)
	case *eventlog.StopRequested:
		t.addEvent(on, append(t.author(b.Author), named(keyStopReason, b.Reason))...)
	case *eventlog.Admitted:
		t.addEvent(on)
	}
}
