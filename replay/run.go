package replay

import (
	"context"

	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/totals"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
)

// Report is a replay of a set of sessions.
type Report struct {
	Summary  Summary  `json:"summary"`
	Sessions []Result `json:"sessions"`

	examples examples
	// deferred holds results back until all sessions have been read. That starts with the first result that depends on
	// other sessions, through shared limits, a shared tree or copied replies.
	deferred []*Result
}

// Conclusive reports whether something was evaluated, and nothing was left in doubt.
func (r *Report) Conclusive() bool { return r.Summary.Evaluated > 0 && r.Summary.Inconclusive == 0 }

// Options say which replay to run.
type Options struct {
	// Candidates are backtested side by side, each to a report of its own. With none, the one report is of an exact replay.
	Candidates []*Candidate
	// Examples, if set, has a report keep that many examples in place of all its sessions, which saves memory.
	// An example is a damaged session, or a session with only the first finding of one control.
	// Each control has one before any has two, the strictest first. As many again are kept of the expectations.
	Examples int
	// Expectations are judged on each recording. Without candidates, they take the place of the exact replay, and a
	// session counts as changed if it broke one. A candidate gives them its prices and its tools' effects.
	Expectations []expect.Expectation
}

// Run replays a set of sessions. The notes say which files were passed over.
func Run(ctx context.Context, set *source.Set, options Options) ([]Report, source.Notes, error) {
	expected, err := judge.Compile(options.Expectations)
	if err != nil {
		return nil, source.Notes{}, err
	}
	reports := make([]Report, max(len(options.Candidates), 1))
	for i := range reports {
		reports[i].examples.limit, reports[i].Summary.Expectations = options.Examples, expected.Summaries()
	}
	var sessions []*tally.Session
	replay := func(r *source.Recording) []Result { return options.replay(ctx, r, expected, set.Several()) }
	notes, err := source.Map(ctx, set, replay, func(results []Result) error {
		if results[0].tallied != nil {
			sessions = append(sessions, results[0].tallied)
		}
		for i := range results {
			reports[i].add(&results[i])
		}
		return nil
	})
	for _, candidate := range options.Candidates {
		if err == nil {
			err = candidate.inner().Err()
		}
	}
	if err != nil {
		return nil, notes, err
	}
	tally.Settle(sessions)
	for i := range reports {
		reports[i].finish()
	}
	return reports, notes, nil
}

// replay returns a result for each report. several says that another source may have the same session.
func (o *Options) replay(ctx context.Context, r *source.Recording, expected judge.List, several bool) (results []Result) {
	var rows tally.Fold
	events := tallying(r.Events(ctx), &rows)
	for _, candidate := range o.Candidates {
		result := backtestOf(r.ID, events, candidate, inlineAmongMany)
		if len(expected) > 0 {
			result.records = judgedOn(r.ID, r.Events(ctx), expected, candidate.inner()).records
		}
		results, events = append(results, result), r.Events(ctx)
	}
	if len(results) == 0 && len(expected) > 0 {
		results = append(results, judgedOn(r.ID, events, expected, ownPolicies))
	} else if len(results) == 0 {
		results = append(results, exactOf(r.ID, events, inlineAmongMany))
	}
	var tallied *tally.Session
	if sum := results[0].summary; sum != nil && (several || sum.Observed()) {
		tallied = totals.SessionOf(r, *sum, rows.Rows)
	}
	for i := range results {
		results[i].Source, results[i].summary, results[i].tallied = r.Source, nil, tallied
		if tallied == nil {
			results[i].byTurn = countsByTurn{}
		}
	}
	return results
}

func (r *Report) add(result *Result) {
	if len(result.meterEntries)+len(r.deferred) > 0 || result.tallied != nil || result.tree.root != "" {
		r.deferred = append(r.deferred, result)
	} else {
		r.count(result)
	}
}

func (r *Report) count(result *Result) {
	r.Summary.addExpectations(result)
	r.Summary.add(result)
	// These fields are no longer needed, and take more memory than the rest.
	result.controls, result.matched, result.tree, result.byTurn, result.tallied = nil, nil, treeInfo{}, countsByTurn{}, nil
	result.policy = nil
	if r.examples.limit > 0 {
		r.examples.add(result)
	} else {
		r.Sessions = append(r.Sessions, *result)
	}
}

// finish judges the deferred results, and keeps a replay that evaluated nothing from passing. If anything was
// evaluated, a session with no gate is simply unchanged.
func (r *Report) finish() {
	r.deferred = settleCopies(r.deferred)
	shadowTrees(r.deferred)
	chargeSubagents(r.deferred)
	judgeSystemLimits(r.deferred)
	for _, result := range r.deferred {
		r.count(result)
	}
	r.deferred = nil
	if s := &r.Summary; s.Evaluated == 0 && s.Unchanged > 0 {
		s.Gaps = append(s.Gaps, Count{nothingEvaluated, s.Unchanged})
		s.Inconclusive, s.Unchanged = s.Inconclusive+s.Unchanged, 0
		for i := range r.Sessions {
			r.Sessions[i] = r.Sessions[i].standalone()
		}
	}
	r.Summary.sort()
	if r.examples.limit > 0 {
		r.Sessions = r.examples.best()
	}
}
