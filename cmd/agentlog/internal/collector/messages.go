package collector

import (
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	resourcepb "go.opentelemetry.io/proto/slim/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"github.com/agentlog/agentlog/internal/telemetry"
)

// spanFlags say that a span is sampled, and that its parent is known not to be remote.
const spanFlags = 1 | uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK)

func metricsData(resource *resourcepb.Resource, all []*metricspb.Metric) *metricspb.MetricsData {
	scope := &metricspb.ScopeMetrics{Scope: &commonpb.InstrumentationScope{Name: telemetry.ScopeName}, SchemaUrl: telemetry.SchemaURL, Metrics: all}
	return &metricspb.MetricsData{ResourceMetrics: []*metricspb.ResourceMetrics{{Resource: resource, ScopeMetrics: []*metricspb.ScopeMetrics{scope}}}}
}

func tracesData(resource *resourcepb.Resource, spans []telemetry.Span) *tracepb.TracesData {
	scope := &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: telemetry.ScopeName}, SchemaUrl: telemetry.SchemaURL}
	for i := range spans {
		scope.Spans = append(scope.Spans, spanOf(&spans[i]))
	}
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{Resource: resource, ScopeSpans: []*tracepb.ScopeSpans{scope}}}}
}

func spanOf(s *telemetry.Span) *tracepb.Span {
	span := &tracepb.Span{
		TraceId: s.Trace[:], SpanId: s.ID[:], Flags: spanFlags, Name: validUTF8(s.Name), Kind: tracepb.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: unixNano(s.Start), EndTimeUnixNano: unixNano(s.End),
		Attributes: keyValues(s.Attributes), DroppedEventsCount: uint32(s.DroppedEvents), Status: new(tracepb.Status),
	}
	for _, e := range s.Events {
		span.Events = append(span.Events, &tracepb.Span_Event{Name: validUTF8(e.Name), TimeUnixNano: unixNano(e.Time), Attributes: keyValues(e.Attributes)})
	}
	if s.Client {
		span.Kind = tracepb.Span_SPAN_KIND_CLIENT
	}
	if s.Parent != [8]byte{} {
		span.ParentSpanId = s.Parent[:]
	}
	if s.Failed {
		span.Status.Code, span.Status.Message = tracepb.Status_STATUS_CODE_ERROR, validUTF8(s.ErrorText)
	}
	return span
}

// resourceOf keeps the last of the attributes that have the same key.
func resourceOf(attributes []attribute.KeyValue) *resourcepb.Resource {
	set := attribute.NewSet(attributes...)
	return &resourcepb.Resource{Attributes: keyValues(set.ToSlice())}
}

func keyValues(attributes []attribute.KeyValue) []*commonpb.KeyValue {
	all := make([]*commonpb.KeyValue, len(attributes))
	for i, a := range attributes {
		all[i] = &commonpb.KeyValue{Key: validUTF8(string(a.Key)), Value: anyValue(a.Value)}
	}
	return all
}

// anyValue converts the types that our attributes have. Any other would be sent as text.
func anyValue(v attribute.Value) *commonpb.AnyValue {
	switch v.Type() {
	case attribute.BOOL:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BoolValue{BoolValue: v.AsBool()}}
	case attribute.INT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: v.AsInt64()}}
	case attribute.FLOAT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: v.AsFloat64()}}
	case attribute.STRINGSLICE:
		list := new(commonpb.ArrayValue)
		for _, text := range v.AsStringSlice() {
			list.Values = append(list.Values, anyValue(attribute.StringValue(text)))
		}
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: list}}
	}
	text := v.String()
	if !utf8.ValidString(text) { // OpenTelemetry specifies bytes for such a value.
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_BytesValue{BytesValue: []byte(text)}}
	}
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: text}}
}

// validUTF8 repairs a text, since protobuf would refuse the whole batch for one bad byte.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func unixNano(t time.Time) uint64 { return uint64(max(0, t.UnixNano())) }
