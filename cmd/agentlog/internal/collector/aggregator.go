package collector

import (
	"context"
	"errors"
	"sort"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"

	"github.com/agentlog/agentlog/internal/telemetry"
)

// maxSeries bounds the series of one metric, as the SDK does. The last of them has only the attribute that OpenTelemetry
// specifies for an overflow, and takes the values of all further ones.
const maxSeries = 2000

const (
	cumulative = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_CUMULATIVE
	delta      = metricspb.AggregationTemporality_AGGREGATION_TEMPORALITY_DELTA
)

// aggregator adds measurements up. It is safe for concurrent use.
type aggregator struct {
	temporality metricspb.AggregationTemporality

	mu     sync.Mutex
	start  time.Time // when the series began to count
	series [len(telemetry.Instruments)]map[attribute.Distinct]*series
}

// series sums up the values of one instrument that have the same attributes.
type series struct {
	attributes    attribute.Set
	count         uint64
	sum, min, max float64
	buckets       []uint64 // a count for each bound, and one for the values above them all
}

func newAggregator() *aggregator {
	a := &aggregator{temporality: cumulative, start: time.Now()}
	readVariable(variablePrefix+"METRICS_TEMPORALITY_PREFERENCE", func(preference string) error {
		switch strings.ToLower(preference) {
		case "cumulative":
		case "delta", "lowmemory": // These differ only for kinds of instrument that we do not have.
			a.temporality = delta
		default:
			return errors.New("it is not cumulative, delta or lowmemory")
		}
		return nil
	})
	return a
}

func (a *aggregator) record(_ context.Context, instrument int, value float64, attributes attribute.Set) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.series[instrument] == nil {
		a.series[instrument] = map[attribute.Distinct]*series{}
	}
	all, bounds := a.series[instrument], telemetry.Instruments[instrument].Bounds
	if len(all) >= maxSeries-1 && all[attributes.Equivalent()] == nil {
		attributes = attribute.NewSet(attribute.Bool("otel.metric.overflow", true))
	}
	s := all[attributes.Equivalent()]
	if s == nil {
		s = &series{attributes: attributes, min: value, max: value, buckets: make([]uint64, len(bounds)+1)}
		all[attributes.Equivalent()] = s
	}
	s.count, s.sum, s.min, s.max = s.count+1, s.sum+value, min(s.min, value), max(s.max, value)
	s.buckets[sort.SearchFloat64s(bounds, value)]++
}

// collect returns the metrics that have any series. With delta temporality, counting then starts again.
func (a *aggregator) collect() (all []*metricspb.Metric) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	for i, in := range telemetry.Instruments {
		if len(a.series[i]) == 0 {
			continue
		}
		m := &metricspb.Metric{Name: in.Name, Unit: in.Unit, Description: in.Description}
		if in.Bounds != nil {
			m.Data = &metricspb.Metric_Histogram{Histogram: a.histogram(i, now)}
		} else {
			m.Data = &metricspb.Metric_Sum{Sum: a.sum(i, now)}
		}
		all = append(all, m)
	}
	if a.temporality == delta {
		a.start = now
		clear(a.series[:])
	}
	return all
}

func (a *aggregator) histogram(instrument int, now time.Time) *metricspb.Histogram {
	histogram := &metricspb.Histogram{AggregationTemporality: a.temporality}
	for _, s := range a.series[instrument] {
		histogram.DataPoints = append(histogram.DataPoints, &metricspb.HistogramDataPoint{
			Attributes: keyValues(s.attributes.ToSlice()), StartTimeUnixNano: unixNano(a.start), TimeUnixNano: unixNano(now),
			Count: s.count, Sum: new(s.sum), Min: new(s.min), Max: new(s.max),
			BucketCounts: append([]uint64(nil), s.buckets...), ExplicitBounds: telemetry.Instruments[instrument].Bounds,
		})
	}
	return histogram
}

func (a *aggregator) sum(instrument int, now time.Time) *metricspb.Sum {
	sum := &metricspb.Sum{AggregationTemporality: a.temporality, IsMonotonic: true}
	for _, s := range a.series[instrument] {
		point := &metricspb.NumberDataPoint{
			Attributes: keyValues(s.attributes.ToSlice()), StartTimeUnixNano: unixNano(a.start), TimeUnixNano: unixNano(now),
			Value: &metricspb.NumberDataPoint_AsDouble{AsDouble: s.sum},
		}
		if telemetry.Instruments[instrument].Whole {
			point.Value = &metricspb.NumberDataPoint_AsInt{AsInt: int64(s.sum)}
		}
		sum.DataPoints = append(sum.DataPoints, point)
	}
	return sum
}
