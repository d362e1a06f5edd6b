package playback_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/traffic/playback"
)

func TestRunsThatBeginAlike(t *testing.T) {
	for name, c := range map[string]struct {
		// A word is a request with a session of its own. Its answer follows a colon, and is 0 otherwise.
		runs        []string // the oldest first
		sends, then string   // the requests that are answered, and one that is missed
		says        string
		offers      []int // indexes of runs
	}{
		"the same answer so far":         {runs: []string{"a:1 a:2 x", "a:1 y"}, sends: "a:1 a:2 x"},
		"another answer so far":          {runs: []string{"a:1 a:2 x", "a:3 y"}, sends: "a:3", then: "a", says: "more often", offers: []int{0}},
		"answers in another order":       {runs: []string{"a:1 a:2 a", "a:2 a:1"}, sends: "a:2 a:1", then: "a", says: "more often", offers: []int{0}},
		"more than any run":              {runs: []string{"a a", "a"}, sends: "a a", then: "a", says: "sent 2 times", offers: []int{0}},
		"a repeat after the newer run":   {runs: []string{"a a", "a y"}, sends: "a y", then: "a", says: "more often", offers: []int{0}},
		"a repeat within the newer run":  {runs: []string{"a a", "a y"}, sends: "a a", then: "y", says: "no run has both", offers: []int{0}},
		"the run that has all so far":    {runs: []string{"a x b:1", "a b:2"}, sends: "a x b:1"},
		"all of one, or half of another": {runs: []string{"a b", "a z", "q", "a b j"}, sends: "a b", offers: []int{0, 1}},
		"no other run with the opening":  {runs: []string{"b", "a"}, sends: "a", then: "z", says: "differs"},
	} {
		t.Run(name, func(t *testing.T) {
			split := func(word string) (request, reply string) {
				text, answer, _ := strings.Cut(word, ":")
				return chat("user: " + text), saying(cmp.Or(answer, "0"))
			}
			p := newPlayer(t, playback.Config{})
			for _, run := range c.runs {
				for word := range strings.FieldsSeq(run) {
					p.record(run, exchange(split(word)))
				}
			}
			for word := range strings.FieldsSeq(c.sends) {
				p.answers(split(word))
			}
			if c.then != "" {
				p.misses(chat("user: "+c.then), c.says)
			}
			report := p.Report()
			if len(report.Alternatives) != len(c.offers) || report.Incomplete != (c.then == "" && c.offers != nil) {
				t.Fatalf("the report is %+v", report)
			}
			for i, run := range c.offers {
				if got := report.Alternatives[i].Run; got != c.runs[run] {
					t.Errorf("alternative %d is %q, want %q", i, got, c.runs[run])
				}
			}
		})
	}
}
