package reportview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/compare"
	"github.com/agentlog/agentlog/replay/source"
)

// ComparedSet is one side of a comparison, as it was read.
type ComparedSet struct {
	Source   string
	Labels   map[string]string
	Sessions []projector.Summary
	Notes    source.Notes
}

func (s *ComparedSet) title() string {
	return strings.TrimSpace(s.Source + "  " + view.LabelsText(s.Labels))
}

// Comparison is a report with the two sets that it compares.
type Comparison struct {
	Report *compare.Report
	A, B   ComparedSet
}

// CompareDocument is the JSON of compare.
type CompareDocument struct {
	*compare.Report
	view.Files
}

// Document returns the JSON form.
func (c *Comparison) Document() CompareDocument {
	return CompareDocument{c.Report, view.FilesOf(c.Notes())}
}

// Notes returns the files that were passed over in either set.
func (c *Comparison) Notes() source.Notes {
	both := func(a, b []source.Note) []source.Note {
		if c.A.Source == c.B.Source {
			return a
		}
		return slices.Concat(a, b)
	}
	a, b := &c.A.Notes, &c.B.Notes
	return source.Notes{Skipped: both(a.Skipped, b.Skipped), Broken: both(a.Broken, b.Broken), Warnings: both(a.Warnings, b.Warnings)}
}

// Page returns the report for a person. Unless full is set, it shortens long lists.
func (c *Comparison) Page(full bool) *screen.Page {
	p, s, heading := new(screen.Page), &c.Report.Summary, screen.Table{Align: "lll"}
	heading.Row(screen.Quiet("A"), screen.Plain(c.A.title()), screen.Quiet(screen.Count(len(c.A.Sessions), "session")))
	heading.Row(screen.Quiet("B"), screen.Plain(c.B.title()), screen.Quiet(screen.Count(len(c.B.Sessions), "session")))
	p.Table(&heading)
	p.Gap()
	style := map[compare.Verdict]func(string) screen.Span{
		compare.Regression: screen.Bad, compare.Improvement: screen.Good, compare.WithinNoise: screen.Strong,
		compare.Inconclusive: screen.Caution,
	}[s.Verdict]
	if warning := c.selfComparisonWarning(); warning != "" {
		p.Line(screen.Caution(warning))
	}
	p.Line(style(c.headline()))
	for _, sentence := range c.outcomeSentences() {
		p.Line(screen.Plain(sentence))
	}
	c.addPairs(p, compare.Broken, screen.Bad("Broken"), full)
	c.addPairs(p, compare.Fixed, screen.Good("Fixed"), full)
	c.addUsage(p)
	for i, sentence := range c.leftOut(full) {
		if i == 0 {
			p.Gap()
		}
		p.Line(screen.Caution(sentence))
	}
	view.AddFileCounts(p, c.Notes())
	if command := c.diffCommand(); command != "" {
		p.Gap()
		p.Line(screen.Quiet("To see how a pair differs: "), screen.Plain(command))
	}
	return p
}

func (c *Comparison) addPairs(p *screen.Page, change compare.Change, title screen.Span, full bool) {
	const maxPairs = 15
	pairs := slices.DeleteFunc(slices.Clone(c.Report.Pairs), func(pair compare.Pair) bool { return pair.Change != change })
	if len(pairs) == 0 {
		return
	}
	p.Gap()
	p.Line(title)
	table, more := screen.Table{Indent: screen.Indent, Align: "lll"}, 0
	if !full && len(pairs) > maxPairs {
		pairs, more = pairs[:maxPairs], len(pairs)-maxPairs
	}
	table.Header(c.Report.PairBy, "A", "B")
	for _, pair := range pairs {
		task := pair.Task
		if !full {
			task = view.ClipMiddle(task, screen.LineWidth-26)
		}
		table.Row(screen.Name(task), screen.Plain(trialsText(&pair.A)), screen.Plain(trialsText(&pair.B)))
	}
	if more > 0 {
		table.Row(screen.Quiet("and " + screen.Number(more) + " more; --full lists them"))
	}
	p.Table(&table)
}

func trialsText(t *compare.Trials) string {
	switch {
	case t.Judged() == 0:
		return "no outcome"
	case t.Judged() > 1:
		return fmt.Sprintf("%d of %d passed", len(t.Passed), t.Judged())
	case len(t.Passed) == 1:
		return string(projector.Passed)
	}
	return string(projector.Failed)
}

// usageRow is a measure with its name, and a function that formats an amount of it.
type usageRow struct {
	name string
	*compare.Measure
	amount func(float64) string
}

func (c *Comparison) usageRows() []usageRow {
	u := &c.Report.Usage
	tenths := func(n float64) string { return fmt.Sprintf("%.1f", n) }
	whole := func(n float64) string { return screen.Number(int64(n + 0.5)) }
	dollars := func(n float64) string { return fmt.Sprintf("$%.4f", n) }
	return []usageRow{
		{"turns", u.Turns, tenths}, {"tool calls", u.ToolCalls, tenths},
		{"input tokens", u.InputTokens, whole}, {"output tokens", u.OutputTokens, whole}, {"cost", u.CostUSD, dollars},
	}
}

func (r usageRow) change() string {
	text := "+" + r.amount(r.Change)
	if r.Change < 0 {
		text = "-" + r.amount(-r.Change)
	}
	if r.A > 0 {
		text += fmt.Sprintf(" (%+.0f%%)", 100*r.Change/r.A)
	}
	return text
}

func (c *Comparison) addUsage(p *screen.Page) {
	if c.Report.Summary.Pairs == 0 {
		return
	}
	table := screen.Table{Align: "lrrrrrrr"}
	table.Header("a session's mean", "A", "B", "change", "pairs", "rose", "fell", "p")
	for _, r := range c.usageRows() {
		if r.Measure == nil {
			table.Row(screen.Plain(r.name), screen.Quiet(view.Unknown+": no pair has it recorded in full"))
			continue
		}
		table.Row(screen.Plain(r.name), screen.Plain(r.amount(r.A)), screen.Plain(r.amount(r.B)), screen.Plain(r.change()),
			view.NumberSpan(r.Pairs), view.NumberSpan(r.Rose), view.NumberSpan(r.Fell), screen.Plain(pValueText(r.PValue)))
	}
	p.Gap()
	p.Table(&table)
}

// diffCommand returns the command that diffs the first broken pair, or else the first fixed one.
func (c *Comparison) diffCommand() string {
	for _, change := range []compare.Change{compare.Broken, compare.Fixed} {
		if i := slices.IndexFunc(c.Report.Pairs, func(p compare.Pair) bool { return p.Change == change }); i >= 0 {
			a, b := examplePair(&c.Report.Pairs[i])
			return view.CommandLine("diff", append([]string{a, b}, slices.Compact([]string{c.A.Source, c.B.Source})...))
		}
	}
	return ""
}

// examplePair returns a session of each side, with the outcomes that make the pair broken or fixed.
func examplePair(p *compare.Pair) (a, b string) {
	if p.Change == compare.Broken {
		return p.A.Passed[0], p.B.Failed[0]
	}
	return p.A.Failed[0], p.B.Passed[0]
}
