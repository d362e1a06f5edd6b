package replay

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentlog/agentlog/replay/source"
)

// Report is a replay of a set of sessions.
type Report struct {
	Summary  Summary  `json:"summary"`
	Sessions []Result `json:"sessions"`

	kept map[string]int // examples, by what they are examples of
}

// Conclusive reports whether something was evaluated, and nothing was left in doubt.
func (r *Report) Conclusive() bool { return r.Summary.Evaluated > 0 && r.Summary.Inconclusive == 0 }

// Options say which replay to run.
type Options struct {
	// Candidates are backtested side by side, each to a report of its own. With none, the one report is of an exact replay.
	Candidates []*Candidate
	// Examples, if set, is how many sessions a report keeps: damaged ones, and then the first that each
	// control changed, in turn. Memory then does not grow with the set. Otherwise a report keeps them all.
	Examples int
}

// Run replays a set of sessions. The notes say which files were passed over.
func Run(ctx context.Context, set *source.Set, options Options) ([]Report, source.Notes, error) {
	reports := make([]Report, max(len(options.Candidates), 1))
	for i := range reports {
		reports[i].kept = map[string]int{}
	}
	notes, err := source.Map(ctx, set, func(r *source.Recording) []Result { return options.replay(ctx, r) }, func(results []Result) error {
		for i := range results {
			reports[i].add(&results[i], options.Examples)
		}
		return nil
	})
	for _, candidate := range options.Candidates {
		if err == nil {
			err = candidate.err()
		}
	}
	if err != nil {
		return nil, notes, err
	}
	for i := range reports {
		reports[i].finish(options.Examples)
	}
	return reports, notes, nil
}

func (o *Options) replay(ctx context.Context, r *source.Recording) (results []Result) {
	for _, candidate := range o.Candidates {
		results = append(results, Backtest(r.ID, r.Events(ctx), candidate))
	}
	if len(results) == 0 {
		results = append(results, Exact(r.ID, r.Events(ctx)))
	}
	for i := range results {
		results[i].Source = r.Source
	}
	return results
}

func (r *Report) add(result *Result, examples int) {
	r.Summary.add(result)
	if examples == 0 {
		r.Sessions = append(r.Sessions, *result)
	} else if kind := result.exampleOf(); kind != "" && r.kept[kind] < examples {
		result.rank = r.kept[kind]
		r.kept[kind]++
		r.Sessions = append(r.Sessions, *result)
	}
}

func (r *Result) exampleOf() string {
	switch {
	case r.Damage != "":
		return "damage"
	case len(r.Findings) > 0:
		return r.Findings[0].Control
	}
	return ""
}

// finish keeps a replay that evaluated nothing from passing. Among others, a session with no gate is simply unchanged.
func (r *Report) finish(examples int) {
	const gap = "there was nothing to evaluate: no tool call, and no turn under a budget"
	if s := &r.Summary; s.Evaluated == 0 && s.Unchanged > 0 {
		s.Gaps = append(s.Gaps, GapSummary{gap, s.Unchanged})
		s.Inconclusive, s.Unchanged = s.Inconclusive+s.Unchanged, 0
		for i := range r.Sessions {
			if result := &r.Sessions[i]; result.Verdict == Unchanged {
				result.Verdict, result.Gaps = Inconclusive, []string{gap}
			}
		}
	}
	if r.Summary.sort(); examples > 0 {
		slices.SortStableFunc(r.Sessions, func(a, b Result) int { return cmp.Or(min(len(b.Damage), 1)-min(len(a.Damage), 1), a.rank-b.rank) })
		r.Sessions = r.Sessions[:min(len(r.Sessions), examples)]
	}
}
