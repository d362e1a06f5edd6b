package replay

import (
	"cmp"
	"math"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
)

// examples picks what a short report shows, so that a rare denial is not buried under a thousand approvals.
type examples struct {
	limit    int
	kept     []example
	counts   map[string]int // by control, and under "" for damage
	breaches *examples      // those of the expectations, which have a limit of their own
}

type example struct {
	Result
	rank   int // its position among the examples of its control
	weight int
}

func (e *examples) add(r *Result) {
	e.addBreaches(r)
	if r.Damage != "" {
		one := *r
		one.Expectations = nil
		e.keep("", one, math.MaxInt)
		return
	}
	seen := map[string]bool{}
	for _, f := range r.Findings {
		if !seen[f.Control] {
			seen[f.Control] = true
			one := *r
			one.Findings, one.Expectations = []Finding{f}, nil
			e.keep(f.Control, one, eventlog.Verdict(f.Now).Strictness())
		}
	}
}

func (e *examples) keep(control string, r Result, weight int) {
	if e.counts == nil {
		e.counts = map[string]int{}
	}
	if rank := e.counts[control]; rank < e.limit {
		e.kept = append(e.kept, example{r, rank, weight})
		e.counts[control]++
	}
}

func (e *examples) best() (results []Result) {
	sorting.Stable(e.kept, func(a, b example) int { return cmp.Or(a.rank-b.rank, cmp.Compare(b.weight, a.weight)) })
	for _, best := range e.kept[:min(len(e.kept), e.limit)] {
		results = append(results, best.Result)
	}
	if e.breaches != nil {
		results = append(results, e.breaches.best()...)
	}
	return results
}

// KeepExamples replaces the report's sessions with at most n examples, as [Options.Examples] would have.
func (r *Report) KeepExamples(n int) {
	e := examples{limit: n}
	for i := range r.Sessions {
		e.add(&r.Sessions[i])
	}
	r.Sessions = e.best()
}
