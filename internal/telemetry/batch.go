package telemetry

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
)

// A batch is full when it reaches either limit. gRPC receivers refuse more than 4 MiB.
const (
	maxBatchSpans = 512
	maxBatchBytes = 1 << 20
)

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
	spans := make([]Span, len(b.spans))
	for i, s := range b.spans {
		spans[i] = s.finished()
	}
	*b = batch{}
	select {
	case x.sending <- struct{}{}:
		err = x.config.Spans(ctx, spans)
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
