package telemetry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
)

// maxSpanEvents is the SDK's own default. A span only counts the events beyond it.
const maxSpanEvents = 128

// Span is a finished span, as plain data. Every span is sampled.
type Span struct {
	Trace [16]byte
	// Parent is zero for a top-level span.
	ID, Parent [8]byte
	Name       string
	// Client is set if the span's kind is client. Otherwise its kind is internal.
	Client        bool
	Start, End    time.Time
	Attributes    []attribute.KeyValue
	Events        []Event
	DroppedEvents int
	// Failed is set if the span's status is an error. ErrorText then describes it, or is empty.
	Failed    bool
	ErrorText string
}

// Event is something that happened during a span.
type Event struct {
	Name       string
	Time       time.Time
	Attributes []attribute.KeyValue
}

// span is a span while it is being made. Either of its times may be unknown, which is zero.
type span struct {
	trace         [16]byte
	id, parent    [8]byte
	name          string
	client        bool
	start, end    eventlog.Time
	attributes    []attribute.KeyValue
	events        []Event
	droppedEvents int
	// errorText is set only if content is exported. errorType is always set for a failure.
	errorType, errorText string
}

// finished returns the span as it is sent. One of its times stands in for the other if that is unknown.
func (s *span) finished() Span {
	return Span{
		Trace: s.trace, ID: s.id, Parent: s.parent, Name: s.name, Client: s.client,
		Start: cmp.Or(s.start, s.end).Time(), End: cmp.Or(s.end, s.start).Time(),
		Attributes: s.attributes, Events: s.events, DroppedEvents: s.droppedEvents,
		Failed: s.errorType != "", ErrorText: s.errorText,
	}
}

// traceID includes the start time, so that sessions of the same name in different logs do not share a trace.
func traceID(root string, began eventlog.Time) [16]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog trace %q %d", root, began))
	return [16]byte(sum[:16])
}

// spanID derives a span's id from the sequence number that began it. A call's span uses the call's id, since that is
// all that the call's child session knows.
func spanID[Key uint64 | string](in [16]byte, session string, operation attribute.KeyValue, key Key) [8]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "agentlog span %x %q %s %v", in, session, operation.Value.AsString(), key))
	return [8]byte(sum[:8])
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
		s.events = append(s.events, Event{Name: "agentlog." + t.kind, Time: t.now.Time(), Attributes: attributes})
	}
}

// begin opens a span at the current event.
func (t *tracer) begin(operation attribute.KeyValue) *span {
	s := &span{trace: t.traceID(), start: t.now}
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
