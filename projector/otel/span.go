package otel

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
)

// maxSpanEvents is the SDK's own default. A span only counts the events beyond it.
const maxSpanEvents = 128

// span is a span as plain data. Either of its times may be unknown, which is zero.
type span struct {
	trace         trace.TraceID
	id, parent    trace.SpanID
	name          string
	kind          trace.SpanKind
	start, end    eventlog.Time
	attributes    []attribute.KeyValue
	events        []sdktrace.Event
	droppedEvents int
	// errorText is set only if content is exported. errorType is always set for a failure.
	errorType, errorText string
}

// traceID includes the start time, so that sessions of the same name in different logs do not share a trace.
func traceID(root string, began eventlog.Time) trace.TraceID {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog trace %q %d", root, began))
	return trace.TraceID(sum[:16])
}

// spanID derives a span's id from the sequence number that began it. A call's span uses the call's id, since that is
// all that the call's child session knows.
func spanID[Key uint64 | string](in trace.TraceID, session string, operation attribute.KeyValue, key Key) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog span %s %q %s %v", in, session, operation.Value.AsString(), key))
	return trace.SpanID(sum[:8])
}

func spanName(operation attribute.KeyValue, subject string) string {
	return strings.TrimSpace(operation.Value.AsString() + " " + truncate(subject, maxNameBytes))
}

func (s *span) set(attributes ...attribute.KeyValue) {
	s.attributes = append(s.attributes, nonEmpty(attributes)...)
}

func (s *span) fail(errorType, text string) { s.errorType, s.errorText = errorType, text }

// addEvent adds the current event to a span, under the name of its kind in the log. It does nothing if s is nil.
func (t *tracer) addEvent(s *span, attributes ...attribute.KeyValue) {
	switch {
	case s == nil:
	case t.now == 0 || len(s.events) == maxSpanEvents:
		s.droppedEvents++
	default:
		attributes = append(nonEmpty(attributes), keySeq.Int64(int64(t.seq)))
		s.events = append(s.events, sdktrace.Event{Name: "agentlog." + t.kind, Time: t.now.Time(), Attributes: attributes})
	}
}

// begin opens a span at the current event.
func (t *tracer) begin(operation attribute.KeyValue) *span {
	s := &span{trace: t.traceID(), kind: trace.SpanKindInternal, start: t.now}
	if t.run != nil {
		s.trace, s.parent = t.run.trace, t.run.id
	}
	s.id = spanID(s.trace, t.session, operation, t.seq)
	s.set(operation, semconv.GenAIConversationID(t.session), named(semconv.GenAIAgentNameKey, t.agent), keySeq.Int64(int64(t.seq)))
	return s
}

// finish emits a span. A span with only one of its times is marked as such, and is sent as that instant.
func (t *tracer) finish(s *span) {
	s.set(named(semconv.ErrorTypeKey, s.errorType), flag(keyDurationUnknown, !t.timed(s.start, s.end)))
	t.emitted.spans = append(t.emitted.spans, s)
}

// timed reports whether a duration is known. A transcript that gives both ends the same time has only stamped a whole
// step.
func (t *tracer) timed(start, end eventlog.Time) bool {
	return start != 0 && end != 0 && (start != end || !t.imported())
}
