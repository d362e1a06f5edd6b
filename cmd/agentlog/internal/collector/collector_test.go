package collector

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	commonpb "go.opentelemetry.io/proto/slim/otlp/common/v1"
	metricspb "go.opentelemetry.io/proto/slim/otlp/metrics/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/telemetry"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type events = iter.Seq2[eventlog.Event, error]

// sender is either the command's way to a collector, or the SDK's.
type sender struct {
	export func(context.Context, string, events) (telemetry.Report, error)
	flush  func(context.Context) error
}

// An opener returns a sender of some signals, with content.
type opener func(t *testing.T, url string, signals ...signal) (sender, error)

func openOurs(t *testing.T, url string, signals ...signal) (sender, error) {
	for _, s := range []signal{traces, metrics} {
		if !slices.Contains(signals, s) {
			t.Setenv("OTEL_"+string(s)+"_EXPORTER", "none")
		}
	}
	c, err := Open(url, false, nil)
	if err != nil {
		return sender{}, err
	}
	c.Config.Content = true
	return sender{telemetry.New(c.Config).Export, c.Flush}, nil
}

func openSDK(t *testing.T, url string, signals ...signal) (to sender, err error) {
	retries := otlpmetrichttp.RetryConfig{Enabled: true, InitialInterval: firstWait, MaxInterval: longestWait, MaxElapsedTime: maxRetryTime}
	service := must(resource.New(t.Context(), resource.WithAttributes(semconv.ServiceName("agentlog")), resource.WithFromEnv()))
	config := otel.Config{Resource: service, Content: true}
	to.flush = func(context.Context) error { return nil }
	if slices.Contains(signals, traces) {
		config.Spans, err = otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(url+"/v1/traces"), otlptracehttp.WithRetry(otlptracehttp.RetryConfig(retries)))
		if err != nil {
			return to, err
		}
	}
	if slices.Contains(signals, metrics) {
		exporter, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(url+"/v1/metrics"), otlpmetrichttp.WithRetry(retries))
		if err != nil {
			return to, err
		}
		reader := sdkmetric.NewManualReader(sdkmetric.WithTemporalitySelector(exporter.Temporality))
		instance := must(resource.Merge(resource.NewSchemaless(semconv.ServiceInstanceID(someID)), service))
		config.Meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithResource(instance))
		to.flush = func(ctx context.Context) error {
			var all metricdata.ResourceMetrics
			if check(reader.Collect(ctx, &all)); len(all.ScopeMetrics) == 0 {
				return nil
			}
			return exporter.Export(ctx, &all)
		}
	}
	exporter := must(otel.New(config))
	to.export = func(ctx context.Context, session string, all events) (telemetry.Report, error) {
		report, err := exporter.Export(ctx, session, all)
		return telemetry.Report(report), err
	}
	return to, nil
}

// someID stands for an instance id, and is as long as one.
const someID = "01ARZ3NDEKTSV4RRFFQ69G5FAV"

// normalize removes from metrics what differs between two correct senders: the instance id, the order of points, the last
// bits of sums, and the times. It first checks that a delta starts where the request before it ended, and that a
// cumulative point keeps its start.
func normalize(t *testing.T, requests []receivedRequest) {
	starts, ends := map[string]uint64{}, map[string]uint64{}
	round := func(sum *float64) { *sum = math.Round(*sum*1e9) / 1e9 }
	for i, r := range requests {
		batch, ok := r.Body.(*metricspb.MetricsData)
		if !ok {
			continue
		}
		for _, a := range batch.ResourceMetrics[0].Resource.Attributes {
			if a.Key == "service.instance.id" && len(a.Value.GetStringValue()) == len(someID) {
				a.Value.Value = &commonpb.AnyValue_StringValue{StringValue: someID}
			}
		}
		for _, m := range batch.ResourceMetrics[0].ScopeMetrics[0].Metrics {
			isDelta := m.GetSum().GetAggregationTemporality() == delta || m.GetHistogram().GetAggregationTemporality() == delta
			earlierStart, earlierEnd := starts[m.Name], ends[m.Name]
			times := func(start, end *uint64) {
				if *start == 0 || *end < *start || earlierStart != 0 && (isDelta && *start < earlierEnd || !isDelta && *start != earlierStart) {
					t.Errorf("in request %d, %s is from %d to %d, and before from %d to %d", i, m.Name, *start, *end, earlierStart, earlierEnd)
				}
				starts[m.Name], ends[m.Name], *start, *end = *start, *end, 0, 0
			}
			for _, p := range m.GetSum().GetDataPoints() {
				times(&p.StartTimeUnixNano, &p.TimeUnixNano)
				if v, ok := p.Value.(*metricspb.NumberDataPoint_AsDouble); ok {
					round(&v.AsDouble)
				}
			}
			for _, p := range m.GetHistogram().GetDataPoints() {
				times(&p.StartTimeUnixNano, &p.TimeUnixNano)
				round(p.Sum)
			}
			sortPoints(m.GetSum().GetDataPoints())
			sortPoints(m.GetHistogram().GetDataPoints())
		}
	}
}

func sortPoints[Point proto.Message](points []Point) {
	keys := map[proto.Message]string{}
	for _, p := range points {
		keys[p] = string(must(proto.Marshal(p)))
	}
	slices.SortFunc(points, func(a, b Point) int { return strings.Compare(keys[a], keys[b]) })
}

// each numbers events, and has them a second apart.
func each(bodies []eventlog.Body) events {
	return func(yield func(eventlog.Event, error) bool) {
		for i, body := range bodies {
			if !yield(eventlog.Event{Head: eventlog.Head{Seq: uint64(i + 1)}, At: eventlog.Time(i+1) * 1e6, Body: body}, nil) {
				return
			}
		}
	}
}

// unusualSession has what the fixtures lack: a failure with a text, values at and beyond the bounds of buckets, a cost, and
// more events than a span keeps.
func unusualSession() []eventlog.Body {
	bodies := []eventlog.Body{
		&eventlog.Started{Agent: "é<\xff"}, &eventlog.TurnBegan{Turn: 1},
		&eventlog.ModelAsked{Request: 1}, &eventlog.ModelFailed{Request: 1, Error: "busy"},
		&eventlog.ModelAsked{Request: 2},
		&eventlog.ModelReplied{Request: 2, Usage: &eventlog.Usage{Input: 1 << 40, Output: 16}, Cost: new(eventlog.Money(1234567))},
		&eventlog.ReplyCommitted{}, &eventlog.TurnEnded{},
	}
	for range 130 {
		bodies = append(bodies, &eventlog.Admitted{})
	}
	return append(bodies, &eventlog.Ended{Reason: eventlog.StopFinalAnswer})
}

// crowdedSession has more series of one metric than are kept, and meets each of them twice.
func crowdedSession() []eventlog.Body {
	bodies := []eventlog.Body{&eventlog.Started{Agent: "shop"}}
	for i := range 2 * 50 * 41 {
		bodies = append(bodies, &eventlog.Ruled{Control: fmt.Sprint(i % 50), Verdict: eventlog.Verdict(fmt.Sprint(i % 41))})
	}
	return bodies
}

// sendSessions returns what a collector receives from a sender. The metrics are sent after each of three groups of
// sessions, and once more when nothing is new.
func sendSessions(t *testing.T, open opener) (requests []receivedRequest) {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, receive(t, r))
	}))
	ctx, to := t.Context(), must(open(t, server.URL, traces, metrics))
	must(source.Each(ctx, must(source.Find(ctx, "../../../../fixtures/sessions")), func(r *source.Recording) error {
		_, err := to.export(ctx, r.ID, r.Events(ctx))
		return err
	}))
	check(to.flush(ctx))
	for _, bodies := range [][]eventlog.Body{unusualSession(), crowdedSession(), nil} {
		must(to.export(ctx, "not UTF-8: \xff", each(bodies)))
		check(to.flush(ctx))
	}
	server.Close()
	normalize(t, requests)
	return requests
}

func TestACollectorReceivesWhatItWouldFromTheSDK(t *testing.T) {
	const preference = variablePrefix + "METRICS_TEMPORALITY_PREFERENCE"
	for name, variables := range map[string]map[string]string{
		"defaults":   {},
		"delta":      {preference: "Delta", "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop, z = a%20b=,y=1,y=2,=x,bad=%zz,raw=%ff"},
		"low memory": {preference: "lowmemory", "OTEL_RESOURCE_ATTRIBUTES": "service.name=shop,service.instance.id=7", "OTEL_SERVICE_NAME": " till "},
	} {
		t.Run(name, func(t *testing.T) {
			for name, value := range variables {
				t.Setenv(name, value)
			}
			got, want := sendSessions(t, openOurs), sendSessions(t, openSDK)
			if len(got) != len(want) || len(got) < 40 {
				t.Fatalf("got %d requests, and %d from the SDK", len(got), len(want))
			}
			for i := range got {
				if ours, theirs := got[i].Body.(proto.Message), want[i].Body.(proto.Message); !proto.Equal(ours, theirs) {
					t.Fatalf("request %d (-theirs +ours):\n%s", i, cmp.Diff(theirs, ours, protocmp.Transform()))
				}
			}
		})
	}
}

func TestAnEntryOfTheResourceNeedsAValue(t *testing.T) {
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "a=1,hunter2")
	const want = "entry 2 of OTEL_RESOURCE_ATTRIBUTES is not NAME=VALUE"
	if _, err := Open("http://collector.invalid", false, nil); err == nil || err.Error() != want {
		t.Errorf("the error is %v, want %s", err, want)
	}
}

func TestLiveMetricsAreSentAtIntervalsAndEachDeltaOnce(t *testing.T) {
	t.Setenv("OTEL_TRACES_EXPORTER", "none")
	t.Setenv("OTEL_METRIC_EXPORT_INTERVAL", "1")
	t.Setenv(variablePrefix+"METRICS_TEMPORALITY_PREFERENCE", "delta")
	const sessions = 50
	stops := make(chan int64, 2*sessions) // each request's count
	var first sync.Once
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var batch metricspb.MetricsData
		check(proto.Unmarshal(must(io.ReadAll(r.Body)), &batch))
		first.Do(func() { http.Error(w, "no room", http.StatusBadRequest) })
		stops <- batch.ResourceMetrics[0].ScopeMetrics[0].Metrics[0].GetSum().DataPoints[0].GetAsInt()
	}))
	defer server.Close()
	var logged strings.Builder
	c := must(Open(server.URL, true, slog.New(slog.NewTextHandler(&logged, nil))))
	exporter, total := telemetry.New(c.Config), int64(0)
	for i := range sessions {
		must(exporter.Export(t.Context(), "s", each([]eventlog.Body{&eventlog.Started{}, &eventlog.Ended{Reason: eventlog.StopFinalAnswer}})))
		if i < 2 { // These come with no Flush, and the second although the first was refused.
			total += <-stops
		}
	}
	check(c.Flush(t.Context()))
	for len(stops) > 0 {
		total += <-stops
	}
	if total != sessions || !strings.Contains(logged.String(), "metrics were not sent") || !strings.Contains(logged.String(), "no room") {
		t.Errorf("the collector counted %d stops of %d, and the log has %q", total, sessions, &logged)
	}
}
