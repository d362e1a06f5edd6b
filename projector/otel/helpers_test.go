package otel_test

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	say, calls, using = runtimetest.Say, runtimetest.Call, runtimetest.Using
	script            = runtimetest.Script
	allowAll          = policy.MustParse("default: allow")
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

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// sink is an exporter with all that it has been sent.
type sink struct {
	*otel.Exporter
	spans   *tracetest.InMemoryExporter
	metrics *sdkmetric.ManualReader
}

func newSink(config otel.Config) *sink {
	s := &sink{spans: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader()}
	if config.Spans == nil {
		config.Spans = s.spans
	}
	config.Meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(s.metrics))
	s.Exporter = must(otel.New(config))
	return s
}

func (s *sink) exportLog(log eventlog.Log) *sink {
	ctx := context.Background()
	for stream, err := range log.Sessions(ctx) {
		if check(err); !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			must(s.Export(ctx, stream.Session, eventlog.Events(log.Read(ctx, stream.Session, 0))))
		}
	}
	return s
}

func value(attributes []attribute.KeyValue, key string) string {
	set := attribute.NewSet(attributes...)
	if v, has := set.Value(attribute.Key(key)); has {
		return v.String()
	}
	return ""
}

// outline is the spans as a tree, with their events and the values of some attributes. A span whose parent is missing is not in it.
func (s *sink) outline(keys ...string) string {
	spans := s.spans.GetSpans()
	seq := func(s tracetest.SpanStub) string {
		return fmt.Sprintf("%s %9s", value(s.Attributes, "gen_ai.conversation.id"), value(s.Attributes, "agentlog.seq"))
	}
	slices.SortStableFunc(spans, func(a, b tracetest.SpanStub) int { return cmp.Compare(seq(a), seq(b)) })
	var walk func(parent trace.SpanContext, indent string) string
	walk = func(parent trace.SpanContext, indent string) (text string) {
		for _, span := range spans {
			if !span.Parent.Equal(parent) {
				continue
			}
			words := []string{span.Name}
			for _, key := range append([]string{"error.type"}, keys...) {
				if v := value(span.Attributes, key); v != "" {
					words = append(words, key[strings.LastIndex(key, ".")+1:]+"="+v)
				}
			}
			for _, e := range span.Events {
				words = append(words, "+"+strings.TrimPrefix(e.Name, "agentlog."))
			}
			text += "\n" + indent + strings.Join(words, " ") + walk(span.SpanContext, indent+"  ")
		}
		return text
	}
	return walk(trace.SpanContext{}, "")
}

// dump is all that the spans say, in an order of its own.
func (s *sink) dump() (lines []string) {
	encode := func(attributes []attribute.KeyValue) string {
		set := attribute.NewSet(attributes...)
		return set.Encoded(attribute.DefaultEncoder())
	}
	for _, span := range s.spans.GetSpans() {
		line := fmt.Sprintln(span.SpanContext.TraceID(), span.SpanContext.SpanID(), span.Parent.SpanID(), span.Name, span.StartTime, span.EndTime, span.Status, encode(span.Attributes))
		for _, e := range span.Events {
			line += fmt.Sprintln(e.Name, e.Time, encode(e.Attributes))
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// sums adds a metric up by the values of some attributes.
func (s *sink) sums(name string, keys ...string) map[string]float64 {
	var all metricdata.ResourceMetrics
	check(s.metrics.Collect(context.Background(), &all))
	sums := map[string]float64{}
	add := func(set attribute.Set, n float64) {
		var values []string
		for _, key := range keys {
			values = append(values, value(set.ToSlice(), key))
		}
		sums[strings.TrimSpace(strings.Join(values, " "))] += n
	}
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				addPoints[int64](m.Data, add)
				addPoints[float64](m.Data, add)
			}
		}
	}
	return sums
}

func addPoints[N int64 | float64](data metricdata.Aggregation, add func(attribute.Set, float64)) {
	sum, _ := data.(metricdata.Sum[N])
	for _, p := range sum.DataPoints {
		add(p.Attributes, float64(p.Value))
	}
	histogram, _ := data.(metricdata.Histogram[N])
	for _, p := range histogram.DataPoints {
		add(p.Attributes, float64(p.Sum))
	}
}

func newLog(t *testing.T) *eventlog.File {
	t.Parallel()
	log := must(eventlog.Open(filepath.Join(t.TempDir(), "agentlog.db")))
	t.Cleanup(func() { check(log.Close()) })
	return log
}

func open(t *testing.T, log eventlog.Log, agent runtime.Agent) *runtime.Runtime {
	agent.Name, agent.Policy = cmp.Or(agent.Name, "shop"), cmp.Or(agent.Policy, allowAll)
	rt := must(runtime.Open(t.Context(), log, agent))
	t.Cleanup(func() { check(rt.Close()) })
	return rt
}

type order struct {
	ID string `json:"id,omitempty"`
}

func tool(name, result string, err error, options ...runtime.ToolOption) runtime.Tool {
	return runtime.Func(name, "A tool", func(context.Context, runtime.Call, order) (string, error) { return result, err }, options...)
}

// written numbers events, and has them a second apart.
func written(bodies ...eventlog.Body) (events []eventlog.Event) {
	for i, body := range bodies {
		events = append(events, eventlog.Event{Head: eventlog.Head{Seq: uint64(i + 1)}, At: eventlog.Time(i+1) * 1e6, Body: body})
	}
	return events
}

func each(events []eventlog.Event) iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for _, e := range events {
			if !yield(e, nil) {
				return
			}
		}
	}
}

// chatter is a session of so many turns, none with a call.
func chatter(turns int) []eventlog.Event {
	bodies := []eventlog.Body{&eventlog.Started{Agent: "shop"}}
	for n := 1; n <= turns; n++ {
		bodies = append(bodies, &eventlog.TurnBegan{Turn: n}, &eventlog.ModelAsked{Request: n}, &eventlog.ModelReplied{Request: n}, &eventlog.ReplyCommitted{}, &eventlog.TurnEnded{})
	}
	return written(append(bodies, &eventlog.Ended{Reason: eventlog.StopFinalAnswer})...)
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
