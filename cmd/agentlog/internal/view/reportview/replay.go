package reportview

import (
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
)

// Replay returns the report of an exact replay, a backtest or a sweep.
func Replay(p *plan.Plan, reports []replay.Report, notes source.Notes) *screen.Page {
	switch {
	case p.Exact():
		return exact(&reports[0], notes)
	case p.SweepKey != "":
		return sweep(p.Title, SweepOf(p, reports, notes), notes)
	}
	return backtest(p.Title, &reports[0], notes)
}

func exact(report *replay.Report, notes source.Notes) *screen.Page {
	p, s := new(screen.Page), &report.Summary
	p.Line(screen.Quiet("Exact replay: " + screen.Count(s.Evaluated, "decision") + " compared"))
	addHeadline(p, s, "did not replay as recorded", "%s replayed exactly.")
	addFindings(p, report)
	addGaps(p, report)
	if s.Evaluated == 0 && s.Inconclusive > 0 {
		p.Gap()
		p.Advice(screen.Plain("To see what a policy would have done to these sessions, add --policy FILE."),
			"To see what a policy would have done to these sessions, type one into the form.")
	}
	view.AddFileCounts(p, notes)
	return p
}

// ReplayDocument is the JSON of replay.
type ReplayDocument struct {
	// Status is that of the expectations together, if there are any.
	Status expect.Status `json:"expectations_status,omitzero"`
	replay.Report
	view.Files
}

// SweepDocument is the JSON of replay --sweep.
type SweepDocument struct {
	Key  string     `json:"sweep"`
	Runs []SweepRun `json:"runs"`
	view.Files
}

// SweepRun is the backtest of one value.
type SweepRun struct {
	Value string `json:"value"`
	replay.Report
}

// SweepOf returns the JSON form of a sweep's reports.
func SweepOf(p *plan.Plan, reports []replay.Report, notes source.Notes) *SweepDocument {
	doc := &SweepDocument{Key: p.SweepKey, Files: view.FilesOf(notes)}
	for i, value := range p.SweepValues {
		doc.Runs = append(doc.Runs, SweepRun{Value: value, Report: reports[i]})
	}
	return doc
}

// sweep puts the backtests side by side.
func sweep(title string, sweep *SweepDocument, notes source.Notes) *screen.Page {
	p, first := new(screen.Page), &sweep.Runs[0].Summary
	p.Line(screen.Quiet("Backtest of " + title))
	p.Line(screen.Strong("Sweep of " + sweep.Key + " over " + screen.Count(first.Sessions, "session") + "."))
	t := screen.Table{Indent: screen.Indent, Align: "lrrrrrr"}
	t.Header(sweep.Key, "changed", "of "+screen.Number(first.Passed)+" passed", "of "+screen.Number(first.Failed)+" failed",
		"inconclusive", "turns cut", "tokens cut")
	for _, run := range sweep.Runs {
		s := &run.Summary
		if s.Inconclusive > 0 && s.Inconclusive == s.Sessions {
			none := screen.Quiet("-")
			t.Row(screen.Name(run.Value), screen.Caution("not judged"), none, none, view.NumberSpan(s.Inconclusive), none, none)
			continue
		}
		share := share
		if s.Inconclusive > 0 {
			share = leastShare
		}
		t.Row(screen.Name(run.Value), share(s.Changed, s.Sessions), share(s.ChangedPassed, s.Passed), share(s.ChangedFailed, s.Failed),
			view.NumberSpan(s.Inconclusive), view.NumberSpan(s.Cut().Turns), cutTokens(s.Cut()))
	}
	p.Gap()
	p.Table(&t)
	var merged replay.Report // This collects the gaps of all the values.
	for _, run := range sweep.Runs {
		for _, gap := range run.Summary.Gaps {
			if !slices.Contains(merged.Summary.Gaps, gap) {
				merged.Summary.Gaps = append(merged.Summary.Gaps, gap)
			}
		}
		if slices.ContainsFunc(run.Summary.Controls, func(c replay.ControlSummary) bool { return c.Undecided > 0 }) {
			p.Line(screen.Caution(screen.Indent + "With " + run.Value + ", some changes come of a condition that could not be evaluated."))
		}
	}
	merged.Sessions = sweep.Runs[0].Sessions
	addGaps(p, &merged)
	view.AddFileCounts(p, notes)
	return p
}

func share(part, whole int) screen.Span {
	if whole == 0 {
		return screen.Quiet("-")
	}
	return screen.Plainf("%s %6s", screen.Number(part), "("+screen.Percent(part, whole)+")")
}

// leastShare is for a share that the sessions which could not be judged might raise.
func leastShare(part, whole int) screen.Span {
	switch {
	case whole == 0:
		return share(part, whole)
	case part == 0:
		return screen.Caution("none found")
	}
	return screen.Plain("≥ " + share(part, whole).Text)
}

func cutTokens(rest replay.Remainder) screen.Span {
	switch {
	case rest.Tokens == nil:
		return screen.Quiet(view.Unknown)
	case rest.TurnsWithoutUsage > 0:
		return screen.Plain("≥ " + screen.Number(*rest.Tokens))
	}
	return view.NumberSpan(*rest.Tokens)
}
