package otel

import (
	"cmp"
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

// A batch is full when it reaches either limit. gRPC receivers refuse more than 4 MiB.
const (
	maxBatchSpans = 512
	maxBatchBytes = 1 << 20
)

const scopeName = "github.com/agentlog/agentlog/projector/otel"

// batch is the spans of one request.
type batch struct {
	spans []*span
	bytes int
}

func (b *batch) add(s *span) (full bool) {
	b.spans = append(b.spans, s)
	b.bytes += sizeOf(s.attributes)
	for _, e := range s.events {
		b.bytes += sizeOf(e.Attributes)
	}
	return len(b.spans) >= maxBatchSpans || b.bytes >= maxBatchBytes
}

func sizeOf(attributes []attribute.KeyValue) (bytes int) {
	const framing = 16
	for _, a := range attributes {
		bytes += framing + len(a.Key) + len(a.Value.AsString())
	}
	return bytes
}

// send exports a batch and empties it, whether or not the collector takes the spans.
func (x *Exporter) send(ctx context.Context, b *batch, report *Report) (err error) {
	if len(b.spans) == 0 {
		return nil
	}
	spans := make([]sdktrace.ReadOnlySpan, len(b.spans))
	for i, s := range b.spans {
		spans[i] = x.readOnly(s)
	}
	*b = batch{}
	select {
	case x.sending <- struct{}{}:
		err = x.config.Spans.ExportSpans(ctx, spans)
		<-x.sending
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		report.Lost += len(spans)
		return fmt.Errorf("send spans: %w", err)
	}
	report.Sent += len(spans)
	return nil
}

// readOnly converts a span through a stub, which is the SDK's only way to build a span that none of its tracers made.
func (x *Exporter) readOnly(s *span) sdktrace.ReadOnlySpan {
	place := trace.NewSpanContext(trace.SpanContextConfig{TraceID: s.trace, SpanID: s.id, TraceFlags: trace.FlagsSampled})
	stub := tracetest.SpanStub{
		Name: s.name, SpanKind: s.kind, SpanContext: place,
		StartTime: cmp.Or(s.start, s.end).Time(), EndTime: cmp.Or(s.end, s.start).Time(),
		Attributes: s.attributes, Events: s.events, DroppedEvents: s.droppedEvents,
		Resource: x.config.Resource, InstrumentationScope: instrumentation.Scope{Name: scopeName, SchemaURL: semconv.SchemaURL},
	}
	if s.parent.IsValid() {
		stub.Parent = place.WithSpanID(s.parent)
	}
	if s.errorType != "" {
		stub.Status = sdktrace.Status{Code: codes.Error, Description: s.errorText}
	}
	return stub.Snapshot()
}
