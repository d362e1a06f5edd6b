package otel_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// follow returns what ends it.
func (s *sink) follow(t *testing.T, log eventlog.Log) func() otel.Report {
	ctx, stop := context.WithCancel(t.Context())
	wait := must(s.Follow(ctx, log))
	return func() otel.Report {
		stop()
		return must(wait())
	}
}

func TestLiveAndLaterGiveTheSame(t *testing.T) {
	log, ctx, live := newLog(t), t.Context(), newSink(otel.Config{Content: true})
	end := live.follow(t, log)
	rt := open(t, log, tree())
	must(rt.Send(ctx, "a", "Go"))
	must(rt.Send(ctx, "a", "And?"))
	check(rt.Fork(ctx, "a", 2, "b"))
	must(rt.Wait(ctx, "b"))
	check(rt.Kill(ctx))
	same(t, "the report", end(), otel.Report{Sent: 13})

	later := newSink(otel.Config{Content: true}).exportLog(log)
	same(t, "the spans", live.dump(), later.dump())
	for _, name := range []string{"gen_ai.client.token.usage", "agentlog.tool.calls", "agentlog.rulings", "agentlog.stops"} {
		same(t, name, live.sums(name, "gen_ai.agent.name"), later.sums(name, "gen_ai.agent.name"))
	}
}

func TestASessionThatWasUnderWayGetsWholeSpans(t *testing.T) {
	log, ctx := newLog(t), t.Context()
	rt := open(t, log, runtime.Agent{
		Policy: policy.MustParse("default: ask"), Tools: []runtime.Tool{tool("pay", "ok", nil)},
		Model: script(using(1, 0, calls("pay", "{}")), using(10, 0, say("Paid."))),
	})
	held, before, after := must(rt.Send(ctx, "s", "Pay")), newSink(otel.Config{}), newSink(otel.Config{})
	before.exportLog(log)
	end := after.follow(t, log)
	check(rt.Approve(ctx, "s", held.Pending[0].Call))
	must(rt.Wait(ctx, "s"))
	end()
	same(t, "the spans", after.outline(inputTokens), `
invoke_agent shop input_tokens=11
  execute_tool pay +ruled +approval_given +call_started
  chat scripted input_tokens=10`)
	same(t, "the tokens", after.sums("gen_ai.client.token.usage"), sums{"": 10})
	same(t, "the run's id", after.spans.GetSpans()[2].SpanContext.SpanID(), before.spans.GetSpans()[0].Parent.SpanID())
}

// fedLog has every session hold the same events, and tells of the changes that a test gives it.
type fedLog struct {
	eventlog.Log
	records   []eventlog.Record
	changes   chan eventlog.Change
	fromStart int
}

func newFedLog(events []eventlog.Event) *fedLog {
	return &fedLog{records: must(eventlog.Seal("s", eventlog.Head{}, events...)), changes: make(chan eventlog.Change)}
}

func (l *fedLog) Changes(context.Context) (<-chan eventlog.Change, error) { return l.changes, nil }

func (l *fedLog) Read(_ context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	if after == 0 {
		l.fromStart++
	}
	return func(yield func(eventlog.Record, error) bool) {
		if session == "damaged" {
			yield(eventlog.Record{}, eventlog.ErrDamaged)
			return
		}
		for _, r := range l.records[after:] {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (l *fedLog) tell(session string, after, upTo int) {
	l.changes <- eventlog.Change{Stream: eventlog.Stream{Session: session, Head: l.records[upTo-1].Head}, After: uint64(after)}
}

func TestASessionThatWasLetGoIsFoldedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const others = 5000
		log, s, whole := newFedLog(chatter(2)), newSink(otel.Config{}), newSink(otel.Config{})
		end := s.follow(t, log)
		log.tell("s", 0, 8)
		for i := range others {
			log.tell(fmt.Sprint(i), 0, 1)
		}
		log.tell("s", 8, 10)
		log.tell("s", 10, 12)
		end()
		must(whole.Export(t.Context(), "s", each(chatter(2))))
		same(t, "the spans", s.dump(), whole.dump())
		same(t, "the reads from a start", log.fromStart, others+2)
	})
}

// collector answers each request as its function does.
type collector func(context.Context, []sdktrace.ReadOnlySpan) error

func (c collector) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	return c(ctx, spans)
}

func (collector) Shutdown(context.Context) error { return nil }

func hangs(ctx context.Context, _ []sdktrace.ReadOnlySpan) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestABurstIsLostOnlyIfTheCollectorFails(t *testing.T) {
	const turns, perTurn = 3, 1000
	const spans = 1 + turns*(1+perTurn)
	events := chatter(turns)
	for _, e := range events { // calls with no events of their own are the quickest way to many spans
		switch b := e.Body.(type) {
		case *eventlog.ModelReplied:
			b.Content = slices.Repeat(calls("get", "{}").Content, perTurn)
		case *eventlog.ReplyCommitted:
			for n := range perTurn {
				b.Calls = append(b.Calls, fmt.Sprint(e.Seq, "-", n))
			}
		}
	}
	for name, c := range map[string]struct {
		collector
		want   otel.Report
		logged string
	}{
		"well":    {func(context.Context, []sdktrace.ReadOnlySpan) error { return nil }, otel.Report{Sent: spans}, "session=damaged"},
		"refuses": {func(context.Context, []sdktrace.ReadOnlySpan) error { return errors.New("no room") }, otel.Report{Lost: spans}, "no room"},
		"hangs":   {hangs, otel.Report{Lost: spans}, "spans were dropped"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var logged bytes.Buffer
			log, s := newFedLog(events), newSink(otel.Config{Spans: c.collector, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
			end := s.follow(t, log)
			log.tell("damaged", 0, 1)
			log.tell("s", 0, len(events))
			same(t, name, end(), c.want)
			same(t, name+": the calls counted", s.sums("agentlog.tool.calls"), sums{"": turns * perTurn})
			if !strings.Contains(logged.String(), c.logged) {
				t.Errorf("%s: no %q in\n%.1000s", name, c.logged, &logged)
			}
		})
	}
}

func TestARunDoesNotWaitForTheCollector(t *testing.T) {
	log, asked, release := newLog(t), make(chan struct{}, 100), make(chan struct{})
	end := newSink(otel.Config{Spans: collector(func(context.Context, []sdktrace.ReadOnlySpan) error {
		asked <- struct{}{}
		<-release
		return nil
	})}).follow(t, log)
	rt := open(t, log, runtime.Agent{Model: script(say("Hello."))})
	must(rt.Send(t.Context(), "a", "Hi"))
	<-asked
	same(t, "the answer", must(rt.Send(t.Context(), "b", "Hi")).Text, "Hello.")
	close(release)
	same(t, "the report", end(), otel.Report{Sent: 4})
}

func TestFollowingEndsWithTheLog(t *testing.T) {
	log := newFedLog(chatter(1))
	wait := must(newSink(otel.Config{}).Follow(t.Context(), log))
	log.tell("s", 0, 7)
	close(log.changes)
	if report, err := wait(); report.Sent != 2 || !errors.Is(err, eventlog.ErrClosed) {
		t.Errorf("got %+v and %v, want both spans and an ErrClosed", report, err)
	}
}

func TestExportSendsInBatchesAndStopsAtARefusal(t *testing.T) {
	refusal, requests := errors.New("no room"), 0
	s := newSink(otel.Config{Spans: collector(func(context.Context, []sdktrace.ReadOnlySpan) error {
		requests++
		return map[int]error{2: refusal}[requests]
	})})
	if report, err := s.Export(t.Context(), "s", each(chatter(2000))); !errors.Is(err, refusal) || report != (otel.Report{Sent: 512, Lost: 512}) {
		t.Errorf("got %+v and %v, want one batch sent and one refused", report, err)
	}
}
