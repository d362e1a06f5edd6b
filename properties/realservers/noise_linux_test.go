package realservers

import (
	"context"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/openai"
	"github.com/agentlog/agentlog/runtime/policy"
)

var noiseRuns = flag.Int("noise.runs", 0, "measure replay against a model, with this many replays in the largest case")

const (
	recordedTemperature = 0.7
	noiseSlots          = 8
)

var (
	tracking  = example{"Where is order 41?", "track", `{"order": "41"}`, "It is on its way."}
	refunding = example{"Please refund order 87.", "refund", `{"order": "87"}`, "It is refunded."}
	// wishes are what customers say. Some are near an example and some are not, so the model strays more in some sessions.
	wishes = []string{
		"Where is order %d?", "Please refund order %d.", "Has order %d been sent?", "I want my money back for order %d.",
		"Track order %d for me.", "Order %d came broken. Refund it.", "When will order %d come?",
	}
)

func shopModel(s *server, temperature float64) runtime.Model {
	return openai.Chat(modelName, openai.BaseURL(s.url), openai.MaxTokens(48), openai.Temperature(temperature))
}

// recordShop has the model serve so many customers of a made-up shop, for up to two turns each.
func recordShop(t *testing.T, s *server, sessions int) *source.Set {
	type args struct {
		Order string `json:"order"`
	}
	answer := func(e example) func(context.Context, runtime.Call, args) (string, error) {
		return func(context.Context, runtime.Call, args) (string, error) { return e.result, nil }
	}
	log := must(eventlog.Open(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { check(log.Close()) })
	rt := must(runtime.Open(t.Context(), log, runtime.Agent{
		Name: "shop", Model: shopModel(s, recordedTemperature), Prompt: showing(tracking, refunding),
		Policy: policy.MustParse("default: allow\nbudget: {turns: 2}"),
		Tools: []runtime.Tool{
			runtime.Func("track", "Finds an order", answer(tracking), runtime.Read), runtime.Func("refund", "Refunds an order", answer(refunding)),
		},
	}))
	defer rt.Close()
	var customers sync.WaitGroup
	for i := range sessions {
		customers.Go(func() { must(rt.Send(t.Context(), fmt.Sprint("s", i), fmt.Sprintf(wishes[i%len(wishes)], 10+2*i))) })
	}
	customers.Wait()
	return source.FromLog(log, "log")
}

// TestNoise measures how often a replay against a model reports drift, for docs/figures.md. Every answer is a new one
// from the real model. It fails only if an unchanged candidate is called drift clearly more often than the 5% that is claimed.
func TestNoise(t *testing.T) {
	needServers(t)
	if *noiseRuns == 0 {
		t.Skip("it takes minutes, and runs only with -noise.runs")
	}
	withoutRefund, withoutExamples := showing(tracking), showing()
	for _, c := range []struct {
		name           string
		sessions, runs int
		prompt         *string
		temperature    float64
	}{
		{"unchanged", 10, *noiseRuns, nil, recordedTemperature},
		{"example removed", 30, *noiseRuns / 12, &withoutRefund, recordedTemperature},
		{"no examples", 10, *noiseRuns / 12, &withoutExamples, recordedTemperature},
		{"hotter", 30, *noiseRuns / 12, nil, 1.2},
	} {
		t.Run(fmt.Sprint(c.name, " ", c.sessions), func(t *testing.T) {
			t.Parallel()
			s := startOllama(t, config{window: 1024, sampled: true, slots: noiseSlots})
			options := drift.Options{
				Model: shopModel(s, c.temperature), Prompt: c.prompt, Baseline: shopModel(s, recordedTemperature), Concurrency: noiseSlots,
			}
			var sum noiseSum
			var set *source.Set
			for run := range max(c.runs, 1) {
				if run%5 == 0 { // New recordings keep the luck of one set from deciding the result.
					set = recordShop(t, s, c.sessions)
				}
				report, _, err := drift.Run(t.Context(), set, options)
				if err != nil {
					t.Fatal(err)
				}
				sum.add(&report.Summary)
			}
			t.Log(sum.String())
			if low, _ := wilson(sum.drifted, sum.runs); c.name == "unchanged" && low > 0.05 {
				t.Error("there are more false alarms than the 5% that is claimed")
			}
		})
	}
}

// noiseSum adds up the replays of one case. The shares are sums over the runs.
type noiseSum struct {
	runs, intervals, drifted, inconclusive, steps, compared, calls int
	candidate, baseline, low, high                                 float64
}

func (n *noiseSum) add(s *drift.Summary) {
	n.runs, n.steps, n.compared, n.calls = n.runs+1, n.steps+s.Steps, n.compared+s.Noise.Compared, n.calls+s.Spent.Calls
	switch s.Verdict(0) {
	case replay.Changed:
		n.drifted++
	case replay.Inconclusive:
		n.inconclusive++
	}
	all := s.Noise.All
	n.candidate, n.baseline = n.candidate+all.Candidate, n.baseline+all.Baseline
	if all.Low != nil {
		n.intervals, n.low, n.high = n.intervals+1, n.low+*all.Low, n.high+*all.High
	}
}

func (n *noiseSum) String() string {
	low, high := wilson(n.drifted, n.runs)
	runs, intervals := float64(n.runs), float64(n.intervals)
	return fmt.Sprintf("drift in %d of %d runs (%.1f%% to %.1f%%), %d inconclusive; %d calls, %d of %d steps compared; "+
		"the candidate differs at %.1f%% and the baseline at %.1f%%; the mean interval is %+.1f to %+.1f points",
		n.drifted, n.runs, 100*low, 100*high, n.inconclusive, n.calls, n.compared, n.steps,
		100*n.candidate/runs, 100*n.baseline/runs, 100*n.low/intervals, 100*n.high/intervals)
}

// wilson is the 95% score interval of a share.
func wilson(hits, trials int) (low, high float64) {
	const z = 1.959964
	k, n := float64(hits), float64(trials)
	middle, half := (k+z*z/2)/(n+z*z), z/(n+z*z)*math.Sqrt(k*(n-k)/n+z*z/4)
	return max(middle-half, 0), middle + half
}
