package web

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view/reportview"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
)

// maxFindings is how many findings a report file holds, over all the values of a sweep.
const maxFindings = 5000

// Report is the result of a replay or a comparison, as a web page. Words is the same page that the terminal shows.
type Report struct {
	Title    string
	Tiles    []tile
	Chart    *chart
	Words    *screen.Page
	Findings []findings
}

// findings holds the findings of one backtest.
type findings struct {
	ID, Title string
	Rows      []finding
	// Of counts all the findings. A report file has only the first, and a page has a Pager for the rest.
	Of    int
	Pager pager
}

type finding struct {
	*replay.Finding
	Session *replay.Result
	// To links to the finding's turn. A report file has no links, and shows Command instead.
	To, Command string
}

// Remarks returns what there is to add to the finding.
func (f finding) Remarks() string { return reportview.FindingRemarks(f.Session, *f.Finding) }

// HTML renders the report as one file, which has no script and fetches nothing.
func (r *Report) HTML() []byte { return []byte(render("report-file", r)) }

// ReplayReport returns the report of an exact replay, a backtest or a sweep.
func ReplayReport(p *plan.Plan, reports []replay.Report, notes source.Notes) *Report {
	anchor := func(run int) string { return "run-" + strconv.Itoa(run) }
	r := replayReport(p, reports, notes, func(run int) string { return "#" + anchor(run) })
	for run := range reports {
		found := findingsOf(p, reports, run)
		found.ID, found.Rows = anchor(run), found.Rows[:min(found.Of, maxFindings/len(reports))]
		for i, f := range found.Rows {
			found.Rows[i].Command = view.ShowCommand(f.Session.ID, f.Session.Source, f.Turn)
		}
		r.Findings = append(r.Findings, found)
	}
	return r
}

// replayReport returns the report without its findings.
func replayReport(p *plan.Plan, reports []replay.Report, notes source.Notes, linkTo func(run int) string) *Report {
	bare := slices.Clone(reports)
	for i := range bare {
		bare[i].Sessions = nil
		for _, result := range reports[i].Sessions {
			if result.Findings = nil; result.Damage != "" {
				bare[i].Sessions = append(bare[i].Sessions, result)
			}
		}
	}
	r := titled(reportview.Replay(p, bare, notes))
	if p.SweepKey != "" {
		r.Chart = sweepChart(p.SweepKey, p.SweepValues, reports, linkTo)
		return r
	}
	s := &reports[0].Summary
	r.Tiles = verdictTiles(s.Sessions, s.Changed, s.Unchanged, s.Inconclusive)
	return r
}

// titled takes a page's first line for the title.
func titled(words *screen.Page) *Report {
	return &Report{Title: words.Blocks[0].Line[0].Text, Words: &screen.Page{Blocks: words.Blocks[1:]}}
}

func verdictTiles(sessions, changed, unchanged, inconclusive int) []tile {
	return []tile{
		{Name: "Sessions", Value: screen.Number(sessions)},
		shareTile("Changed", changed, sessions, "bad"), shareTile("Unchanged", unchanged, sessions, ""),
		shareTile("Inconclusive", inconclusive, sessions, "caution"),
	}
}

func shareTile(name string, part, whole int, tone screen.Tone) tile {
	if part == 0 {
		return tile{Name: name, Value: "0", Tone: "quiet"}
	}
	return tile{Name: name, Value: screen.Number(part), Note: screen.Percent(part, whole), Tone: tone}
}

// findingsOf puts the findings of the rarest control first, so that one denial is not buried under a thousand
// approvals.
func findingsOf(p *plan.Plan, reports []replay.Report, run int) findings {
	found := findings{Title: "Findings"}
	if p.SweepKey != "" {
		found.Title += " with " + p.SweepKey + "=" + p.SweepValues[run]
	}
	fired := map[string]int{}
	for _, control := range reports[run].Summary.Controls {
		fired[control.Control] = control.Fired
	}
	for i := range reports[run].Sessions {
		result := &reports[run].Sessions[i]
		for j := range result.Findings {
			found.Rows = append(found.Rows, finding{Finding: &result.Findings[j], Session: result})
		}
	}
	sorting.Stable(found.Rows, func(a, b finding) int {
		return cmp.Or(fired[a.Control]-fired[b.Control], cmp.Compare(a.Control, b.Control))
	})
	found.Of = len(found.Rows)
	return found
}

// DriftReport returns the report of a replay against a model.
func DriftReport(report *drift.Report, threshold float64, notes source.Notes) *Report {
	r, s := titled(reportview.Drift(report, threshold, maxFindings, notes)), &report.Summary
	r.Tiles = verdictTiles(s.Sessions, s.Changed-s.ChangedFailed, s.Unchanged, s.Inconclusive)
	if s.ChangedFailed > 0 {
		r.Tiles = append(r.Tiles, shareTile("Changed, but had failed", s.ChangedFailed, s.Sessions, ""))
	}
	return r
}

// CompareReport returns the report of a comparison of two sets of sessions.
func CompareReport(c *reportview.Comparison) *Report {
	s := &c.Report.Summary
	return &Report{Title: "Comparison of two sets of sessions", Words: c.Page(true), Tiles: []tile{
		{Name: "Pairs", Value: screen.Number(s.Pairs)}, shareTile("Broken", s.Broken, s.Pairs, "bad"),
		shareTile("Fixed", s.Fixed, s.Pairs, "good"),
		shareTile("Both passed", s.BothPassed, s.Pairs, ""), shareTile("Both failed", s.BothFailed, s.Pairs, ""),
	}}
}
