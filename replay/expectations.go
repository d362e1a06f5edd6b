package replay

import (
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/candidates"
	"github.com/agentlog/agentlog/replay/internal/judge"
)

// ownPolicies leaves each session its own policy.
var ownPolicies = candidates.Edited()

// judgedOn holds one recording to expectations. The candidate gives only the tools' effects and the prices.
func judgedOn(session string, events iter.Seq2[eventlog.Event, error], list judge.List, c *candidates.Candidate) (r Result) {
	state := fold.NewKeepingCalls(session)
	judged := list.Follow(state, c)
	err := applyEach(state, events, inlineAmongMany, judged.Before)
	r.conclude(state, err)
	gap := ""
	if len(r.Gaps) > 0 {
		gap = r.Gaps[len(r.Gaps)-1]
	}
	r.records, r.onlyExpectations = judged.End(gap), true
	return r
}

// addExpectations counts a result's verdicts, and lists in it those that are no pass. Where there is no backtest, they
// also decide the result's own verdict: it is changed if one is broken.
func (s *Summary) addExpectations(r *Result) {
	for i := range r.records {
		v := r.records[i].Verdict(r.copiedTurns)
		if v.Expectation = s.Expectations[i].Name; judge.Add(&s.Expectations[i], v) {
			r.Expectations = append(r.Expectations, v.Result)
		}
		r.Unfinished = r.Unfinished || v.Status == judge.Unfinished
		if !r.onlyExpectations || v.Status == judge.Unfinished {
			continue
		}
		r.evaluated++
		switch v.Status {
		case expect.NotJudged:
			r.makeInconclusive(v.Why)
			r.gap(v.Why)
		case expect.Broken:
			r.Verdict = Changed
		default:
		}
	}
	r.records, r.copiedTurns = nil, nil
}

// addBreaches offers as examples the expectations that a session broke, and after those, the ones that were not judged.
func (e *examples) addBreaches(r *Result) {
	for i, x := range r.Expectations {
		one := Result{ID: r.ID, Source: r.Source, Labels: r.Labels, Outcome: r.Outcome, Verdict: r.Verdict, Expectations: r.Expectations[i : i+1]}
		weight := 0
		if x.Status == expect.Broken {
			weight = 1
		}
		if e.breaches == nil {
			e.breaches = &examples{limit: e.limit}
		}
		e.breaches.keep(string(x.Status)+x.Expectation, one, weight)
	}
}
