package explain_test

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/replay/explain"
)

var (
	whySeeds = flag.Int("why.seeds", 50, "how many seeds each kind of planted cause gets")
	whyWrong = flag.Float64("why.wrong", 0.1, "how often the scripted model is wrong")
)

// TestWhyNamesAPlantedCause measures the figures in docs/figures.md. A seed counts only if the report has exactly the
// planted parts, each in its right role, after fewer than 150 calls.
func TestWhyNamesAPlantedCause(t *testing.T) {
	s := (&shop{turns: 50, source: 19}).record(t)
	source := mark("result", s.source)
	for i, c := range []struct {
		name  string
		kinds []string
		// needsID makes the model need the order's id as well, which one result has.
		needsID bool
	}{
		{"a result", []string{"result"}, false},
		{"a user's message", []string{"user"}, false},
		{"the model's words", []string{"reply"}, false},
		{"a paragraph", []string{"prompt"}, false},
		{"another tool", []string{"tool"}, false},
		{"the tool's description", []string{"description"}, false},
		{"two parts", []string{"any", "any"}, false},
		{"one part and an id", []string{"any"}, true},
		{"two parts and an id", []string{"any", "any"}, true},
	} {
		var named, misnamed, parts int
		var calls []int
		for seed := range uint64(*whySeeds) {
			random := rand.New(rand.NewPCG(seed, uint64(100+i)))
			var causes, needs, suppliers []string
			for len(causes) < len(c.kinds) {
				if next := s.pick(random, c.kinds[len(causes)]); !slices.Contains(causes, next) && (next != source || !c.needsID) {
					causes = append(causes, next)
				}
			}
			if c.needsID {
				needs, suppliers = []string{"A-77"}, []string{source}
			}
			r := s.why(t, explain.WhyOptions{Model: swayed(hasAll(slices.Concat(causes, needs)...), *whyWrong, random.Uint64())})
			switch right := are(r.Causes, causes...) && are(r.Suppliers, suppliers...); {
			case right && r.Spent.Calls < 150:
				named++
			case !right && r.Verdict == explain.Found:
				misnamed++
			}
			calls, parts = append(calls, r.Spent.Calls), r.Parts
		}
		slices.Sort(calls)
		t.Logf("%-24s of %d parts: named in %d of %d seeds, misnamed in %d; calls: median %d, 95th percentile %d, most %d",
			c.name, parts, named, *whySeeds, misnamed, calls[len(calls)/2], calls[len(calls)*95/100], slices.Max(calls))
		if named*10 < *whySeeds*9 {
			t.Errorf("%s was named in less than 90%% of the seeds", c.name)
		}
	}
}

// A model that makes the call at random must not be given a cause.
func TestWhyBlamesNothingForChance(t *testing.T) {
	s := (&shop{turns: 50}).record(t)
	for _, rate := range []float64{0.1, 0.3, 0.5, 0.9} {
		verdicts := map[explain.Verdict]int{}
		for seed := range uint64(*whySeeds) {
			verdicts[s.why(t, explain.WhyOptions{Model: swayed(hasAll("nowhere"), rate, seed)}).Verdict]++
		}
		if t.Logf("at a rate of %v: %v", rate, verdicts); verdicts[explain.Found]*20 > *whySeeds {
			t.Errorf("at a rate of %v, more than 5%% of the seeds found a cause", rate)
		}
	}
}
