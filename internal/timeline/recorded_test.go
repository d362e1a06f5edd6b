package timeline_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
)

// recordedSessions returns the events of every exported session among the fixtures, by file and session.
func recordedSessions(t *testing.T) map[[2]string][]eventlog.Event {
	sessions := map[[2]string][]eventlog.Event{}
	for _, pattern := range []string{"sessions/*.jsonl", "frozen/*/export.jsonl"} {
		paths, _ := filepath.Glob(filepath.Join("../../fixtures", pattern))
		if len(paths) == 0 {
			t.Fatalf("no fixture matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			for row := range bytes.Lines(text) {
				var exported eventlog.Line
				if err := json.Unmarshal(row, &exported); err != nil {
					t.Fatal(err)
				}
				e, err := exported.Record.Decode()
				if err != nil {
					t.Fatal(err)
				}
				key := [2]string{path, exported.Session}
				sessions[key] = append(sessions[key], e)
			}
		}
	}
	return sessions
}

// This test holds the stages that a Timeline works out by itself to those of the fold.
func TestATimelineAgreesWithTheFoldOnRecordedSessions(t *testing.T) {
	facts := func(c *timeline.Call) []any {
		return []any{c.ToolCall, c.Proposed, c.Turn, c.Position, c.Starts, c.Effect, c.Child, c.StartedAt, c.Outcome, c.Result}
	}
	closed := 0
	for key, events := range recordedSessions(t) {
		if _, starts := events[0].Body.(*eventlog.Started); !starts {
			continue // The log keeps a few streams of its own, which are no sessions.
		}
		var alone timeline.Timeline
		reader := timeline.NewReader(key[1])
		for _, e := range events {
			turn, awaits := reader.State.Turn(), reader.State.Phase() == fold.PhaseAsked
			folded, err := reader.Add(e)
			if err != nil {
				t.Fatal(err)
			}
			step := alone.Add(e)
			if got, want := describe(step), describe(folded); got != want {
				t.Errorf("%s: event %d (%s) is %q, and with a fold %q", key, e.Seq, e.Body.Kind(), got, want)
			}
			switch b := e.Body.(type) {
			case *eventlog.Ended:
				turn = step.Turn
			case *eventlog.ModelReplied:
				if inTime := awaits && reader.State.Reply() == b; step.Late == inTime {
					t.Errorf("%s: event %d has Late %v, which the fold contradicts", key, e.Seq, step.Late)
				}
			}
			if step.Turn != turn {
				t.Errorf("%s: event %d is in turn %d, and in the fold's turn %d", key, e.Seq, step.Turn, turn)
			}
			if step.Closes() {
				closed++
				if diff := cmp.Diff(facts(folded.Call), facts(step.Call)); diff != "" {
					t.Errorf("%s: the call that event %d closes (-fold +timeline):\n%s", key, e.Seq, diff)
				}
			}
		}
	}
	if closed < 100 {
		t.Errorf("only %d calls were compared", closed)
	}
}
