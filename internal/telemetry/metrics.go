package telemetry

import (
	"context"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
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

// Instrument describes a metric, which is a histogram or a counter that only rises.
type Instrument struct {
	Name, Unit, Description string
	// Whole is set if every value is an integer.
	Whole bool
	// Bounds are the upper bounds of a histogram's buckets. A counter has none.
	Bounds []float64
}

// Instruments lists all the metrics.
var Instruments = [...]Instrument{
	tokens:     {"gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", true, buckets(1, 4)},
	seconds:    {"gen_ai.client.operation.duration", "s", "GenAI operation duration.", false, buckets(0.01, 2)},
	dollars:    {"agentlog.cost", "{USD}", "What model calls are known to have cost.", false, nil},
	modelCalls: {"agentlog.model.calls", "{call}", "Requests to a model that have ended.", true, nil},
	toolCalls:  {"agentlog.tool.calls", "{call}", "Tool calls that have their outcome.", true, nil},
	doubts:     {"agentlog.tool.doubts", "{call}", "Tool calls that have come into doubt.", true, nil},
	rulings:    {"agentlog.rulings", "{ruling}", "Verdicts of the policy's controls, and objections of hooks.", true, nil},
	stops:      {"agentlog.stops", "{stop}", "Times that a session has come to rest.", true, nil},
}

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
	to func(context.Context, int, float64, attribute.Set) // nil if there are no metrics

	mu   sync.Mutex
	seen map[attribute.Key]map[string]bool
}

// buckets are the fourteen that the conventions advise for both histograms.
func buckets(first, factor float64) []float64 {
	bounds := []float64{first}
	for range 13 {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return bounds
}

func (m *meters) record(ctx context.Context, measurements []measurement) {
	if m.to == nil {
		return
	}
	for _, it := range measurements {
		m.limit(it.dimensions)
		m.to(ctx, int(it.instrument), it.value, attribute.NewSet(it.dimensions...))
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
