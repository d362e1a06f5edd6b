package reportview

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/replay/compare"
)

// DiffDocument is the JSON of diff.
type DiffDocument struct {
	A view.Session `json:"a"`
	B view.Session `json:"b"`
	*compare.Difference
}

// Diff prints a line for each step. Unless full is set, it shortens the lines, and collapses those that are far from
// any difference.
func Diff(doc DiffDocument, a, b *compare.Trajectory, withText, full bool) *screen.Page {
	p, heading := new(screen.Page), screen.Table{Align: "lllll"}
	for i, t := range []*compare.Trajectory{a, b} {
		s := &t.Summary
		heading.Row(screen.Quiet("AB"[i:i+1]), screen.Name(s.Session), view.OutcomeSpan(s.Outcome()),
			screen.Plain(screen.Count(s.Turns, "turn")+", "+screen.Count(s.ToolCalls(), "tool call")),
			screen.Quiet([]string{doc.A.Source, doc.B.Source}[i]))
	}
	p.Table(&heading)
	p.Gap()
	addDiffLines(p, doc.Lines, full)
	p.Gap()
	AddDiffVerdict(p, &doc.Summary, a.HiddenCalls || b.HiddenCalls)
	if !withText {
		p.Line(screen.Quiet("Only calls are compared; --text adds what was said."))
	}
	return p
}

func addDiffLines(p *screen.Page, lines []compare.Line, full bool) {
	const around = 2
	if len(lines) == 0 {
		return
	}
	table, folded := screen.Table{Align: "lrrl"}, 0
	table.Header("", "turn in A", "in B", "")
	endFold := func() {
		if folded > 0 {
			table.Row(screen.Plain(""), screen.Plain(""), screen.Plain(""), screen.Quiet("… "+screen.Number(folded)+" the same"))
		}
		folded = 0
	}
	differs := func(l compare.Line) bool { return l.Edit != compare.Same || l.OtherResult }
	for i := range lines {
		if !full && !slices.ContainsFunc(lines[max(i-around, 0):min(i+around+1, len(lines))], differs) {
			folded++
			continue
		}
		endFold()
		addDiffLine(&table, &lines[i], full)
	}
	endFold()
	p.Table(&table)
}

func addDiffLine(table *screen.Table, l *compare.Line, full bool) {
	row := func(style func(string) screen.Span, mark string, a, b *compare.Step, text, remark string) {
		if !full {
			text = screen.Clip(text, screen.LineWidth)
		}
		table.Row(style(mark), turnOfStep(a), turnOfStep(b), style(text+remark))
	}
	remark := ""
	if l.OtherResult && l.A.Outcome != l.B.Outcome {
		remark = fmt.Sprintf("  (%s → %s)", l.A.Outcome, l.B.Outcome)
	} else if l.OtherResult {
		remark = "  (another result)"
	}
	switch l.Edit {
	case compare.Same:
		row(screen.Quiet, "", l.A, l.B, stepText(l.B), remark)
	case compare.Inserted:
		row(screen.Good, "+", nil, l.B, stepText(l.B), "")
	case compare.Removed:
		row(screen.Bad, "-", l.A, nil, stepText(l.A), "")
	case compare.Moved:
		row(screen.Caution, ">", l.A, l.B, stepText(l.B), remark)
	case compare.Changed:
		if paths := view.FirstFew(l.Paths, full); paths != "" {
			remark = "  (differs at " + paths + ")"
		}
		a, b := contrasted(stepText(l.A), stepText(l.B), full)
		row(screen.Caution, "~", l.A, nil, a, "")
		row(screen.Caution, "", nil, l.B, b, remark)
	}
	if l.OtherResult && l.A.Result != l.B.Result {
		a, b := contrasted(l.A.Result, l.B.Result, full)
		row(screen.Quiet, "", l.A, nil, "result: "+a, "")
		row(screen.Quiet, "", nil, l.B, "result: "+b, "")
	}
}

// contrasted returns two texts that differ. If they will be clipped, it first cuts out enough of what they begin with
// for the difference to show.
func contrasted(a, b string, full bool) (string, string) {
	const head, around = 20, 30
	if full || max(len(a), len(b)) <= screen.LineWidth {
		return a, b
	}
	both, start := view.Contrasts(a, b, around, screen.LineWidth), view.Contrasts(a, b, screen.LineWidth, 1)[0].Before
	if utf8.RuneCountInString(start) <= head+around {
		return a, b
	}
	start = fmt.Sprintf("%.*s", head, a)
	return start + both[0].String(), start + both[1].String()
}

func turnOfStep(s *compare.Step) screen.Span {
	if s == nil {
		return screen.Plain("")
	}
	return view.NumberSpan(s.Turn)
}

func stepText(s *compare.Step) string {
	if s.Kind == compare.StepCall {
		return s.Tool + " " + s.Args
	}
	return string(s.Kind) + ": " + s.Text
}

// AddDiffVerdict says whether B matches A. hidden is set if either has calls written as text.
func AddDiffVerdict(p *screen.Page, s *compare.DiffSummary, hidden bool) {
	counts := []string{screen.Number(s.Same) + " the same"}
	for _, count := range []struct {
		n    int
		name string
	}{{s.Inserted, "inserted (+)"}, {s.Removed, "removed (-)"}, {s.Changed, "changed (~)"}, {s.Moved, "moved (>)"}} {
		if count.n > 0 {
			counts = append(counts, screen.Number(count.n)+" "+count.name)
		}
	}
	tally := screen.Plain(" " + strings.Join(counts, ", ") + ".")
	switch {
	case s.Matches == nil && hidden:
		p.Line(screen.Caution("Inconclusive: some calls are written as text or not recorded in full, and cannot be compared."), tally)
	case s.Matches == nil:
		p.Line(screen.Caution("Inconclusive: A has nothing to look for in B."), tally)
	case *s.Matches:
		p.Line(screen.Good(fmt.Sprintf("B matches A (%s):", s.Match)), tally)
	default:
		p.Line(screen.Bad(fmt.Sprintf("B does not match A (%s):", s.Match)), tally)
	}
	if s.OtherResults > 0 {
		p.Line(screen.Plainf("%s had the same arguments and another result.", screen.Count(s.OtherResults, "call")))
	}
	if s.Rough {
		p.Line(screen.Quiet("The sessions are so far apart that a shorter diff may exist."))
	}
}
