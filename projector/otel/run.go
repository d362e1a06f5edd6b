package otel

import (
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// run is an invoke_agent span: a session's work from one point of rest to the next.
type run struct {
	*span
	model  model
	spend  projector.Spend
	answer messages
}

// beginsRun goes by what the runtime did, since a message may repeat a key, or wait while the session is paused.
func beginsRun(body eventlog.Body) bool {
	switch body.(type) {
	case *eventlog.Paused:
		return false
	case eventlog.Decision, *eventlog.Throttled:
		return true
	}
	return false
}

func (f *tracer) runSpan() *span {
	if f.run == nil {
		return nil
	}
	return f.run.span
}

func (f *tracer) beginRun() {
	s := f.begin(semconv.GenAIOperationNameInvokeAgent)
	s.name = spanName(semconv.GenAIOperationNameInvokeAgent, f.agent)
	if f.parentCall != "" && f.eldest != f.session {
		s.parent = spanID(s.trace, f.parent, semconv.GenAIOperationNameExecuteTool, f.parentCall)
	}
	s.set(named(keyParent, f.parent), named(keyForkOf, f.forkOf), flag(keyProgram, f.setup.program),
		instructions(f.setup.prompt), f.talk.inbox.as(semconv.GenAIInputMessagesKey))
	if f.imported() {
		s.set(named(keyFormat, f.origin.Format))
	}
	f.run = &run{span: s, model: f.setup.model}
}

func (f *tracer) endRun(b *eventlog.Ended) {
	status := fold.StatusAfter(b.Reason)
	if status != projector.StatusCompleted && b.Reason != eventlog.StopCancelled && b.Reason != eventlog.StopExplicit {
		f.run.fail(cut(string(b.Reason), maxNameBytes), f.quote(b.Message, maxRemarkBytes))
	}
	f.run.set(named(keyStatus, status), named(keyStopReason, b.Reason), named(keyControl, b.Control), f.run.answer.as(semconv.GenAIOutputMessagesKey))
	f.measure(stops, 1, named(keyStatus, status), named(keyStopReason, b.Reason))
	f.finishRun()
	f.onFallback = false
}

// finishRun gives only the sums that are whole.
func (f *tracer) finishRun() {
	spend := f.run.spend
	if spend.Unmetered+spend.Interrupted > 0 {
		spend.Usage = nil
	}
	if spend.Unpriced+spend.Interrupted > 0 {
		spend.Cost = nil
	}
	if !f.setup.program {
		f.run.set(f.run.model.identity()...)
	}
	f.run.set(spent(spend.Usage, spend.Cost)...)
	for _, key := range slices.Sorted(maps.Keys(f.labels)) {
		f.run.set(named(keyLabel+attribute.Key(key), f.labels[key]))
	}
	f.finish(f.run.span)
	f.run = nil
}

// traceSteering adds an event to the run's span for whatever steered the work. While the session is at rest there is no
// such span, and nothing is added.
func (f *tracer) traceSteering(body eventlog.Body) {
	on := f.runSpan()
	switch b := body.(type) {
	case *eventlog.Retried:
		f.onFallback = b.Fallback || f.onFallback && !b.Back
		f.note(on, named(keyControl, b.Control), flag(keyFallback, b.Fallback))
	case *eventlog.ReplyRejected:
		f.note(on, named(keyControl, b.Control), f.remark(b.Message))
	case *eventlog.SentBack:
		f.note(on, named(keyControl, b.Control), f.remark(b.Message))
	case *eventlog.Clipped:
		f.note(on, named(keyControl, b.Control), counted(keyTokensBefore, b.Before), counted(keyTokensAfter, b.After))
	case *eventlog.Compacted:
		f.note(on, named(keyControl, b.Control), named(keyMethod, b.Method), counted(keyTokensBefore, b.Before), counted(keyTokensAfter, b.After), f.remark(b.Why))
	case *eventlog.Reviewed:
		f.note(on, named(keyControl, b.Control), keyOnTrack.Bool(b.OnTrack), f.remark(b.Reason))
	case *eventlog.ErrandFailed:
		f.onFallback = false
		f.note(on, named(keyControl, b.Control), named(keyPurpose, b.Purpose), f.remark(b.Message))
	case *eventlog.Throttled:
		f.note(on, named(keyControl, b.Control), f.remark(b.Message))
	case *eventlog.Paused:
		f.note(on, named(keyControl, b.Control), f.remark(b.Message))
	case *eventlog.Resumed:
		f.note(on, f.author(b.Author)...)
	case *eventlog.Amended:
		f.note(on, f.author(b.Author)...)
	case *eventlog.StopRequested:
		f.note(on, append(f.author(b.Author), named(keyStopReason, b.Reason))...)
	case *eventlog.Admitted:
		f.note(on)
	}
}
