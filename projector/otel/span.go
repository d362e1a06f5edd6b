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

// maxSpanEvents is the SDK's own default. The span counts those past it.
const maxSpanEvents = 128

// span is plain data. Either of its times may be unknown.
type span struct {
	trace         trace.TraceID
	id, parent    trace.SpanID
	name          string
	kind          trace.SpanKind
	start, end    eventlog.Time
	attributes    []attribute.KeyValue
	events        []sdktrace.Event
	droppedEvents int
	// errorText is content, and errorType is not.
	errorType, errorText string
}

// traceID takes in the start, so that sessions of one name in different logs do not share a trace.
func traceID(eldest string, began eventlog.Time) trace.TraceID {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog trace %q %d", eldest, began))
	return trace.TraceID(sum[:16])
}

// spanID is keyed by the sequence number that began the span, or for a call by its id, which is all that its child knows of it.
func spanID[Key uint64 | string](in trace.TraceID, session string, operation attribute.KeyValue, key Key) trace.SpanID {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog span %s %q %s %v", in, session, operation.Value.AsString(), key))
	return trace.SpanID(sum[:8])
}

func spanName(operation attribute.KeyValue, subject string) string {
	return strings.TrimSpace(operation.Value.AsString() + " " + cut(subject, maxNameBytes))
}

func (s *span) set(attributes ...attribute.KeyValue) {
	s.attributes = append(s.attributes, known(attributes)...)
}

func (s *span) fail(errorType, text string) { s.errorType, s.errorText = errorType, text }

// note adds an event to a span, if there is one. It is named for its kind in the log.
func (f *tracer) note(s *span, attributes ...attribute.KeyValue) {
	switch {
	case s == nil:
	case f.now == 0 || len(s.events) == maxSpanEvents:
		s.droppedEvents++
	default:
		attributes = append(known(attributes), keySeq.Int64(int64(f.seq)))
		s.events = append(s.events, sdktrace.Event{Name: "agentlog." + f.kind, Time: f.now.Time(), Attributes: attributes})
	}
}

// begin opens a span at the event in hand.
func (f *tracer) begin(operation attribute.KeyValue) *span {
	s := &span{trace: f.traceID(), kind: trace.SpanKindInternal, start: f.now}
	if f.run != nil {
		s.trace, s.parent = f.run.trace, f.run.id
	}
	s.id = spanID(s.trace, f.session, operation, f.seq)
	s.set(operation, semconv.GenAIConversationID(f.session), named(semconv.GenAIAgentNameKey, f.agent), keySeq.Int64(int64(f.seq)))
	return s
}

// finish marks a span with only one of its times, which is sent as that instant.
func (f *tracer) finish(s *span) {
	s.set(named(semconv.ErrorTypeKey, s.errorType), flag(keyDurationUnknown, !f.timed(s.start, s.end)))
	f.made.spans = append(f.made.spans, s)
}

// timed does not believe a transcript that gives both ends one time, as those do that stamp whole steps.
func (f *tracer) timed(start, end eventlog.Time) bool {
	return start != 0 && end != 0 && (start != end || !f.imported())
}
