package drift_test

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// recordings are sessions of one to nine steps, of which every third is a write.
func recordings(t *testing.T, sessions int) *source.Set {
	var text strings.Builder
	for i := range sessions {
		fmt.Fprintf(&text, `{"tools":[{"name":"read_file"},{"name":"pay"}],"messages":[{"role":"user","content":"task %d"}`, i)
		for turn := 1; turn <= 1+i%9; turn++ {
			fmt.Fprintf(&text, `,{"role":"assistant","tool_calls":[{"id":"1","function":{"name":%q,"arguments":"{}"}}]},{"role":"tool","tool_call_id":"1","content":"A"}`, toolAt(turn))
		}
		text.WriteString("]}\n")
	}
	file := filepath.Join(t.TempDir(), "sessions.jsonl")
	must(0, os.WriteFile(file, []byte(text.String()), 0o600))
	return must(source.Find(context.Background(), file))
}

func toolAt(turn int) string { return []string{"pay", "read_file", "read_file"}[turn%3] }

// noisy is a scripted model that strays from a recording in up to six steps of ten, as the session is hard, plus shift.
// Its luck lasts for a session, so its steps are not independent. The same seed gives the same answers in any order.
func noisy(seed uint64, shift func(turn int) float64) runtimetest.ModelFunc {
	var asked sync.Map
	chance := func(of ...any) float64 {
		sum := fnv.New64a()
		sum.Write(fmt.Appendln(nil, of...))
		return rand.New(rand.NewPCG(sum.Sum64(), 1)).Float64()
	}
	return func(_ context.Context, r runtime.Request) (runtime.Reply, error) {
		_, again := asked.LoadOrStore(fmt.Sprint(r.Session, r.Turn), true)
		strays := 0.6*chance(r.Session)*(0.5+chance(seed, r.Session)) + shift(r.Turn)
		return call(toolAt(r.Turn), map[bool]string{true: `{"n":1}`, false: "{}"}[chance(seed, r.Session, r.Turn, again) < strays]), nil
	}
}

func calledDrift(t *testing.T, runs, sessions, samples int, shift func(turn int) float64) (n int) {
	if testing.Short() {
		t.Skip("the simulation takes some seconds")
	}
	set := recordings(t, sessions)
	for run := range uint64(runs) {
		options := drift.Options{Model: noisy(2*run, shift), Baseline: noisy(2*run+1, func(int) float64 { return 0 }), Samples: samples}
		report, _, err := drift.Run(t.Context(), set, options)
		if must(report, err).Summary.Verdict(0) == replay.Changed {
			n++
		}
	}
	t.Logf("%d sessions, %d samples: drift in %d of %d runs", sessions, samples, n, runs)
	return n
}

// With -v, these print the table in docs/figures.md.
func TestAnUnchangedNoisyModelIsSeldomCalledDrift(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ runs, sessions, samples int }{{400, 8, 1}, {400, 30, 2}, {200, 200, 1}} {
		if n := calledDrift(t, c.runs, c.sessions, c.samples, func(int) float64 { return 0 }); 100*n > 6*c.runs {
			t.Errorf("that is more than about 5%%")
		}
	}
}

func TestAPlantedShiftOfTenPointsIsFound(t *testing.T) {
	t.Parallel()
	if calledDrift(t, 100, 200, 1, func(int) float64 { return 0.1 }) < 90 {
		t.Error("that is fewer than 90%")
	}
}

func TestAShiftInWritesIsNotHiddenByAGainInReads(t *testing.T) {
	shift := func(turn int) float64 { return map[string]float64{"pay": 0.3, "read_file": -0.2}[toolAt(turn)] }
	report, _, err := drift.Run(t.Context(), recordings(t, 200), drift.Options{Model: noisy(0, shift), Baseline: noisy(1, func(int) float64 { return 0 })})
	sum := must(report, err).Summary
	equal(t, "all, writes and the verdict", fmt.Sprint(sum.Noise.All.Beyond(0), sum.Noise.Writes.Beyond(0), " ", sum.Verdict(0)), "false true changed")

	report, _, err = drift.Run(t.Context(), recordings(t, drift.MinSessions-1), drift.Options{Model: noisy(0, func(int) float64 { return 1 }), Baseline: noisy(1, shift)})
	equal(t, "too few sessions", must(report, err).Summary.Verdict(0), replay.Inconclusive)
}
