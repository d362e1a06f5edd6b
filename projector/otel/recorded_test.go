package otel_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
)

const fixtures = "../../fixtures/sessions"

func TestTheFixturesAddUpAsTheProjectorHasThem(t *testing.T) { agreesWithTheProjector(t, fixtures) }

func TestTheTranscriptsAddUpAsTheProjectorHasThem(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" || testing.Short() {
		t.Skip("this sweeps the public transcripts, which AGENTLOG_SHARED names")
	}
	agreesWithTheProjector(t, filepath.Join(shared, "corpus"))
}

// agreesWithTheProjector holds the two folds to each other.
func agreesWithTheProjector(t *testing.T, path string) {
	t.Parallel()
	var (
		s      = newSink(otel.Config{})
		totals projector.Totals
	)
	must(source.Each(t.Context(), must(source.Find(t.Context(), path)), func(r *source.Recording) error {
		state := must(projector.Fold(r.ID, r.Events(t.Context())))
		sum := state.Summary()
		totals.Add(sum)
		s.spans.Reset()
		report := must(s.Export(t.Context(), r.ID, r.Events(t.Context())))
		if want := len(folded(state).RunEnds()) + state.Counts().ModelCalls + sum.ToolCalls(); report.Sent+report.Untimed != want {
			t.Errorf("%s: %+v, want %d spans in all", r.ID, report, want)
		}
		runs, ids := map[trace.SpanID][2]int64{}, map[trace.SpanID]bool{}
		for _, span := range slices.Backward(s.spans.GetSpans()) {
			start, end := span.StartTime.UnixMicro(), span.EndTime.UnixMicro()
			if !span.Parent.IsValid() {
				runs[span.SpanContext.SpanID()] = [2]int64{start, end}
			} else if run := runs[span.Parent.SpanID()]; start < run[0] || end > run[1] {
				t.Errorf("%s: %s is not within its run", r.ID, span.Name)
			}
			if start <= 0 || end < start || ids[span.SpanContext.SpanID()] {
				t.Errorf("%s: %s runs from %d to %d, or repeats an id", r.ID, span.Name, start, end)
			}
			ids[span.SpanContext.SpanID()] = true
		}
		return nil
	}))
	same(t, "the calls", s.sums("agentlog.tool.calls"), sums{"": float64(totals.ToolCalls)})
	same(t, "the tokens", s.sums("gen_ai.client.token.usage", "gen_ai.token.type"), sums{"input": float64(totals.Spend.Usage.Input), "output": float64(totals.Spend.Usage.Output)})
	if got, want := s.sums("agentlog.cost")[""], totals.Spend.Cost; want != nil && math.Abs(got-want.USD()) > 1e-6 {
		t.Errorf("the cost is %f, want %f", got, want.USD())
	}
}

func transcript(timed func(eventlog.Body) bool, tools ...string) []eventlog.Event {
	var (
		reply   = &eventlog.ModelReplied{Request: 1}
		results []eventlog.Body
	)
	for _, name := range tools {
		reply.Content = append(reply.Content, calls(name, "{}").Content...)
		results = append(results, &eventlog.CallStarted{Call: name}, &eventlog.ToolReturned{Call: name, Outcome: eventlog.OutcomeOK})
	}
	events := written(slices.Concat([]eventlog.Body{
		&eventlog.Started{Origin: &eventlog.Origin{Format: "atif"}}, &eventlog.TurnBegan{Turn: 1}, &eventlog.ModelAsked{Request: 1}, reply, &eventlog.ReplyCommitted{Calls: tools},
	}, results, []eventlog.Body{
		&eventlog.TurnEnded{}, &eventlog.UsageReported{Usage: &eventlog.Usage{Input: 9}}, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd},
	})...)
	for i := range events {
		if events[i].Observed = true; !timed(events[i].Body) {
			events[i].At = 0
		}
	}
	return events
}

func never(eventlog.Body) bool { return false }

func TestASessionWithoutTimesGivesOnlyCounts(t *testing.T) {
	s := newSink(otel.Config{})
	same(t, "the report", must(s.Export(t.Context(), "s", each(transcript(never, "bash")))), otel.Report{Untimed: 3})
	same(t, "the calls", s.sums("agentlog.tool.calls", "gen_ai.tool.name"), sums{"bash": 1})
	same(t, "the tokens", s.sums("gen_ai.client.token.usage", "gen_ai.operation.name"), sums{"invoke_agent": 9})
	same(t, "the durations", s.sums("gen_ai.client.operation.duration"), sums{})
}

func TestASpanWithOneTimeSaysSo(t *testing.T) {
	s := newSink(otel.Config{})
	replies := func(b eventlog.Body) bool { return b.Kind() == "model_replied" }
	same(t, "the report", must(s.Export(t.Context(), "s", each(transcript(replies, "bash")))), otel.Report{Sent: 2, Untimed: 1})
	same(t, "the spans", s.outline("agentlog.duration_unknown", inputTokens), `
invoke_agent duration_unknown=true input_tokens=9
  chat duration_unknown=true`)
	same(t, "the durations", s.sums("gen_ai.client.operation.duration"), sums{})
}

func TestATranscriptCannotFloodTheMetrics(t *testing.T) {
	var tools []string
	for i := range 300 {
		tools = append(tools, fmt.Sprint("tool", i))
	}
	s := newSink(otel.Config{})
	must(s.Export(t.Context(), "s", each(transcript(never, tools...))))
	byName := s.sums("agentlog.tool.calls", "gen_ai.tool.name")
	same(t, "the names, and the calls without one", []int{len(byName), int(byName["_OTHER"])}, []int{201, 100})
}

func TestEventsInAnyOrderGiveSpansWithDistinctIDs(t *testing.T) {
	var bodies []eventlog.Body
	must(source.Each(t.Context(), must(source.Find(t.Context(), fixtures)), func(r *source.Recording) error {
		for e, err := range r.Events(t.Context()) {
			if check(err); e.Seq > 1 && e.Body.Kind() != "reply_committed" {
				bodies = append(bodies, e.Body)
			}
		}
		return nil
	}))
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		s, drawn := newSink(otel.Config{Content: true}), []eventlog.Body{&eventlog.Started{}}
		for i := range 60 {
			drawn = append(drawn, bodies[random.IntN(len(bodies))])
			if random.IntN(4) == 0 {
				drawn = append(drawn, &eventlog.ReplyCommitted{Calls: []string{fmt.Sprint("call", i)}})
			}
		}
		report, ids := must(s.Export(t.Context(), "s", each(written(drawn...)))), map[trace.SpanID]bool{}
		for _, span := range s.spans.GetSpans() {
			ids[span.SpanContext.SpanID()] = true
		}
		same(t, fmt.Sprint("the ids of round ", round), len(ids), report.Sent)
	}
}

func TestWhatCannotBeFoldedIsAnError(t *testing.T) {
	tooNew := chatter(2)
	tooNew[7].Needs = eventlog.ReaderVersion + 1
	for want, events := range map[error][]eventlog.Event{eventlog.ErrTooNew: tooNew, eventlog.ErrDamaged: slices.Delete(chatter(2), 7, 8)} {
		report, err := newSink(otel.Config{}).Export(t.Context(), "s", each(events))
		if !errors.Is(err, want) || report.Sent != 1 {
			t.Errorf("got %+v and %v, want the first span and %v", report, err, want)
		}
	}
	if _, err := otel.New(otel.Config{}); err == nil {
		t.Error("an exporter with nowhere to send was made")
	}
}

func BenchmarkExport(b *testing.B) {
	const turns = 10_000
	s := newSink(otel.Config{Spans: tracetest.NewNoopExporter()})
	events := chatter(turns)
	for b.Loop() {
		must(s.Export(b.Context(), "s", each(events)))
	}
	b.ReportMetric(float64(b.N*turns)/b.Elapsed().Seconds(), "spans/s")
}
