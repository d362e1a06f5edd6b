package otel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/internal/telemetry"
)

// spanExporter passes spans to an exporter of the SDK.
type spanExporter struct {
	to       sdktrace.SpanExporter
	resource *resource.Resource
}

func (x spanExporter) export(ctx context.Context, spans []telemetry.Span) error {
	converted := make([]sdktrace.ReadOnlySpan, len(spans))
	for i := range spans {
		converted[i] = x.readOnly(&spans[i])
	}
	return x.to.ExportSpans(ctx, converted)
}

// readOnly converts a span through a stub, which is the SDK's only way to build a span that none of its tracers made.
func (x spanExporter) readOnly(s *telemetry.Span) sdktrace.ReadOnlySpan {
	place := trace.NewSpanContext(trace.SpanContextConfig{TraceID: s.Trace, SpanID: s.ID, TraceFlags: trace.FlagsSampled})
	stub := tracetest.SpanStub{
		Name: s.Name, SpanKind: trace.SpanKindInternal, SpanContext: place, StartTime: s.Start, EndTime: s.End,
		Attributes: s.Attributes, DroppedEvents: s.DroppedEvents,
		Resource: x.resource, InstrumentationScope: instrumentation.Scope{Name: telemetry.ScopeName, SchemaURL: telemetry.SchemaURL},
	}
	for _, e := range s.Events {
		stub.Events = append(stub.Events, sdktrace.Event{Name: e.Name, Time: e.Time, Attributes: e.Attributes})
	}
	if s.Client {
		stub.SpanKind = trace.SpanKindClient
	}
	if parent := trace.SpanID(s.Parent); parent.IsValid() {
		stub.Parent = place.WithSpanID(parent)
	}
	if s.Failed {
		stub.Status = sdktrace.Status{Code: codes.Error, Description: s.ErrorText}
	}
	return stub.Snapshot()
}

// instruments has the provider's instrument for each of [telemetry.Instruments].
type instruments [len(telemetry.Instruments)]recorder

// recorder takes a value, whatever the type of the instrument behind it.
type recorder func(ctx context.Context, value float64, with metric.MeasurementOption)

func newInstruments(provider metric.MeterProvider) (*instruments, error) {
	meter := provider.Meter(telemetry.ScopeName, metric.WithSchemaURL(telemetry.SchemaURL))
	all := new(instruments)
	errs := make([]error, len(all))
	for i, in := range telemetry.Instruments {
		all[i], errs[i] = newInstrument(meter, in)
	}
	return all, errors.Join(errs...)
}

func newInstrument(meter metric.Meter, in telemetry.Instrument) (recorder, error) {
	unit, description, bounds := metric.WithUnit(in.Unit), metric.WithDescription(in.Description), metric.WithExplicitBucketBoundaries(in.Bounds...)
	switch {
	case in.Bounds != nil && in.Whole:
		h, err := meter.Int64Histogram(in.Name, unit, description, bounds)
		return func(ctx context.Context, v float64, with metric.MeasurementOption) { h.Record(ctx, int64(v), with) }, err
	case in.Bounds != nil:
		h, err := meter.Float64Histogram(in.Name, unit, description, bounds)
		return func(ctx context.Context, v float64, with metric.MeasurementOption) { h.Record(ctx, v, with) }, err
	case in.Whole:
		c, err := meter.Int64Counter(in.Name, unit, description)
		return func(ctx context.Context, v float64, with metric.MeasurementOption) { c.Add(ctx, int64(v), with) }, err
	default:
		c, err := meter.Float64Counter(in.Name, unit, description)
		return func(ctx context.Context, v float64, with metric.MeasurementOption) { c.Add(ctx, v, with) }, err
	}
}

func (all *instruments) record(ctx context.Context, instrument int, value float64, attributes attribute.Set) {
	all[instrument](ctx, value, metric.WithAttributeSet(attributes))
}
