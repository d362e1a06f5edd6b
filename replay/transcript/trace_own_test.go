package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/projector/otel"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/replay/transcript"
)

func TestOurOwnSpansOfTheFixturesComeBack(t *testing.T) { comeBack(t, "../../fixtures/sessions") }

func TestOurOwnSpansOfThePublicTranscriptsComeBack(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" || testing.Short() {
		t.Skip("this sweeps the public transcripts, which AGENTLOG_SHARED names")
	}
	comeBack(t, filepath.Join(shared, "corpus"))
}

// comeBack sends each session to a collector that saves its requests end to end, and reads that as a transcript.
func comeBack(t *testing.T, path string) {
	t.Parallel()
	requests := make(chan []byte, 100)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { requests <- must(io.ReadAll(r.Body)) }))
	defer collector.Close()
	spans := must(otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(collector.URL+"/v1/traces"), otlptracehttp.WithCompression(otlptracehttp.NoCompression)))
	compared := 0
	for _, content := range []bool{true, false} {
		exporter := must(otel.New(otel.Config{Spans: spans, Content: content}))
		must(source.Each(t.Context(), must(source.Find(t.Context(), path)), func(r *source.Recording) error {
			report := must(exporter.Export(t.Context(), r.ID, r.Events(t.Context())))
			var saved bytes.Buffer
			for len(requests) > 0 {
				saved.Write(<-requests)
			}
			want := turnsAndCalls(r.ID, r.Events(t.Context()), content)
			if report.Untimed > 0 || len(want) == 1 { // What has no times gives no spans.
				return nil
			}
			back := must(transcript.Parse(saved.Bytes())).Sessions
			if diff := cmp.Diff(want, turnsAndCalls(back[0].ID, all(back[0].Events), content)); diff != "" || len(back) != 1 {
				t.Errorf("%s comes back as %d sessions, with content %t:\n%.2000s", r.ID, len(back), content, diff)
			}
			isCut := !content || bytes.Contains(saved.Bytes(), []byte("[…]"))
			if origin := fold(back[0]).Started().Origin; origin.MissingContent && !isCut || !origin.MissingContent && !content {
				t.Errorf("%s comes back with MissingContent %t, with content %t", r.ID, origin.MissingContent, content)
			}
			compared++
			return nil
		}))
	}
	if t.Logf("compared %d", compared); compared < 2*36 {
		t.Errorf("only %d sessions were compared", compared)
	}
}

// turnsAndCalls spells out a session as far as its spans hold it. They have only the first 4 KiB of a text.
func turnsAndCalls(id string, events iter.Seq2[eventlog.Event, error], content bool) (lines []string) {
	s := projector.New(id)
	for e, err := range events {
		if _, ends := e.Body.(*eventlog.TurnEnded); ends {
			var calls []string
			for _, c := range folded(s).Batch() {
				line := fmt.Sprintf("%s %s", c.Tool, c.Outcome)
				if content { // Spacing within arguments is not kept.
					line += fmt.Sprintf(" %.500s %.900s", strings.Join(strings.Fields(c.Args), ""), c.Result.Text())
				}
				calls = append(calls, line)
			}
			if !content { // The spans then have the calls in the order in which they started.
				slices.Sort(calls)
			}
			lines = append(lines, calls...)
		}
		if err = errors.Join(err, s.Apply(e)); err != nil {
			panic(err)
		}
		if _, commits := e.Body.(*eventlog.ReplyCommitted); commits && content {
			lines = append(lines, fmt.Sprintf("turn: %.900s", folded(s).Reply().Content.Text()))
		} else if commits {
			lines = append(lines, "turn")
		}
	}
	return append(lines, fmt.Sprintf("%s, child of %q, used %v", id, s.Started().Parent, s.Spend().Usage))
}
