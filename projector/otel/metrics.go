package otel

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/agentlog/agentlog/eventlog"
)

// other is the conventions' placeholder for a value that is unknown or not listed.
const other = "_OTHER"

// maxValues bounds the distinct values that one attribute takes in the metrics. Further values are reported as [other].
const maxValues = 200

type instrument int

const (
	tokens instrument = iota
	seconds
	dollars
	modelCalls
	toolCalls
	doubts
	rulings
	stops
)

// measurement is one value for one instrument.
type measurement struct {
	instrument instrument
	value      float64
	dimensions []attribute.KeyValue
}

func (t *tracer) measure(in instrument, value float64, dimensions ...attribute.KeyValue) {
	if value < 0 { // A transcript may hold any number, and a counter must not fall.
		return
	}
	dimensions = append(slices.Clip(dimensions), named(semconv.GenAIAgentNameKey, t.agent))
	t.emitted.measurements = append(t.emitted.measurements, measurement{in, value, nonEmpty(dimensions)})
}

func (t *tracer) measureTime(start, end eventlog.Time, dimensions ...attribute.KeyValue) {
	if t.timed(start, end) {
		t.measure(seconds, end.Sub(start).Duration().Seconds(), dimensions...)
	}
}

type meters struct {
	tokens   metric.Int64Histogram
	seconds  metric.Float64Histogram
	dollars  metric.Float64Counter
	counters map[instrument]metric.Int64Counter

	mu   sync.Mutex
	seen map[attribute.Key]map[string]bool
}

func newMeters(provider metric.MeterProvider) (*meters, error) {
	meter := provider.Meter(scopeName, metric.WithSchemaURL(semconv.SchemaURL))
	m := &meters{counters: map[instrument]metric.Int64Counter{}, seen: map[attribute.Key]map[string]bool{}}
	errs := make([]error, 3)
	m.tokens, errs[0] = meter.Int64Histogram("gen_ai.client.token.usage", metric.WithUnit("{token}"),
		metric.WithDescription("Number of input and output tokens used."), buckets(1, 4))
	m.seconds, errs[1] = meter.Float64Histogram("gen_ai.client.operation.duration", metric.WithUnit("s"),
		metric.WithDescription("GenAI operation duration."), buckets(0.01, 2))
	m.dollars, errs[2] = meter.Float64Counter("agentlog.cost", metric.WithUnit("{USD}"), metric.WithDescription("What model calls are known to have cost."))
	count := func(in instrument, name, unit, description string) {
		counter, err := meter.Int64Counter(name, metric.WithUnit(unit), metric.WithDescription(description))
		m.counters[in], errs = counter, append(errs, err)
	}
	count(modelCalls, "agentlog.model.calls", "{call}", "Requests to a model that have ended.")
	count(toolCalls, "agentlog.tool.calls", "{call}", "Tool calls that have their outcome.")
	count(doubts, "agentlog.tool.doubts", "{call}", "Tool calls that have come into doubt.")
	count(rulings, "agentlog.rulings", "{ruling}", "Verdicts of the policy's controls, and objections of hooks.")
	count(stops, "agentlog.stops", "{stop}", "Times that a session has come to rest.")
	return m, errors.Join(errs...)
}

// buckets are the fourteen that the conventions advise for both histograms.
func buckets(first, factor float64) metric.HistogramOption {
	bounds := []float64{first}
	for range 13 {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}

func (m *meters) record(ctx context.Context, measurements []measurement) {
	for _, it := range measurements {
		m.limit(it.dimensions)
		with := metric.WithAttributeSet(attribute.NewSet(it.dimensions...))
		switch it.instrument {
		case tokens:
			m.tokens.Record(ctx, int64(it.value), with)
		case seconds:
			m.seconds.Record(ctx, it.value, with)
		case dollars:
			m.dollars.Add(ctx, it.value, with)
		default:
			m.counters[it.instrument].Add(ctx, int64(it.value), with)
		}
	}
}

func (m *meters) limit(dimensions []attribute.KeyValue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, d := range dimensions {
		switch values, value := m.seen[d.Key], d.Value.AsString(); {
		case values == nil:
			m.seen[d.Key] = map[string]bool{value: true}
		case len(values) < maxValues:
			values[value] = true
		case !values[value]:
			dimensions[i] = d.Key.String(other)
		}
	}
}
