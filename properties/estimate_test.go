package properties

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

func corpus(t testing.TB) string {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of public transcripts")
	}
	return filepath.Join(shared, "corpus")
}

// guess is the estimate of a request beside the provider's count. Before is the count of the request before it.
type guess struct{ estimate, actual, before int }

// guessesIn takes each request that follows one with reported usage. A transcript lacks what it takes to estimate its first.
func guessesIn(r *source.Recording) (guesses []guess) {
	s, before, aside := projector.New(r.ID), 0, false
	for e, err := range r.Events(ctx) {
		switch b := must(e, err).Body.(type) {
		case *eventlog.TurnBegan:
			aside = b.Aside
		case *eventlog.ModelReplied:
			if aside || b.Usage == nil || b.Usage.Input == 0 {
				break
			}
			if before > 0 {
				guesses = append(guesses, guess{folded(s).Estimate(), int(b.Usage.Input), before})
			}
			before = int(b.Usage.Input)
		}
		check(s.Apply(e))
	}
	return guesses
}

// percentile is of an error that is given as a fraction, and is in percent.
func percentile(guesses []guess, p int, err func(guess) float64) float64 {
	var errs []float64
	for _, g := range guesses {
		errs = append(errs, err(g))
	}
	slices.Sort(errs)
	return 100 * errs[(len(errs)-1)*p/100]
}

func shortBy(g guess) float64 { return float64(g.actual-g.estimate) / float64(g.actual) }

func offBy(g guess) float64 { return math.Abs(shortBy(g)) }

func offByOfGrowth(g guess) float64 {
	return math.Abs(float64(g.actual-g.estimate)) / math.Max(math.Abs(float64(g.actual-g.before)), 1)
}

// With -v, this prints the table in docs/figures.md.
func TestTheEstimateIsCloseToWhatProvidersReported(t *testing.T) {
	byFormat := map[string][]guess{}
	must(source.Each(ctx, must(source.Find(ctx, corpus(t))), func(r *source.Recording) error {
		guesses, format := guessesIn(r), must(r.Summary(ctx)).Format
		if len(guesses) > 0 {
			byFormat[format], byFormat["total"] = append(byFormat[format], guesses...), append(byFormat["total"], guesses...)
		}
		return nil
	}))
	var table strings.Builder
	for _, format := range slices.Sorted(maps.Keys(byFormat)) {
		g := byFormat[format]
		fmt.Fprintf(&table, "| %s | %d | %.1f%% | %.1f%% | %.1f%% | %.0f%% |\n", format, len(g),
			percentile(g, 50, offBy), percentile(g, 95, offBy), percentile(g, 99, shortBy), percentile(g, 50, offByOfGrowth))
	}
	t.Log("format, requests, median error, at the 95th percentile, short by at the 99th, median error in the growth\n" + table.String())
	// The shipped policy compacts a fifth below the room.
	if all := byFormat["total"]; len(all) < 1000 || percentile(all, 50, offBy) > 1 || percentile(all, 99, shortBy) > 20 {
		t.Error("the estimate is too far off")
	}
}
