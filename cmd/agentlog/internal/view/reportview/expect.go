package reportview

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/plan"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
)

// Judged is a replay with expectations, of recordings or against a model.
type Judged struct {
	Summaries []expect.Summary

	title    string
	sessions []judgedSession
	notes    source.Notes
	// rest returns the report of the backtest or the drift that came with it, if one did. remarks sum that up.
	rest    func(examples int) *screen.Page
	remarks []string
}

type judgedSession struct {
	id, source string
	turns      int // the most that a command can show
	results    []expect.Result
	unfinished bool // whether the expectations about finished sessions left it out
}

// JudgedRecordings words a replay that held the recordings to expectations.
func JudgedRecordings(p *plan.Plan, report *replay.Report, notes source.Notes) *Judged {
	s := &report.Summary
	j := &Judged{Summaries: s.Expectations, title: "Expectations of " + screen.Count(s.Sessions, "recorded session"), notes: notes}
	for i := range report.Sessions {
		r := &report.Sessions[i]
		j.sessions = append(j.sessions, judgedSession{r.ID, r.Source, math.MaxInt, r.Expectations, r.Unfinished})
	}
	if p.Exact() {
		return j
	}
	j.remarks = []string{fmt.Sprintf("%s: %s would change.", p.Heading(), screen.Count(s.Changed, "session"))}
	j.rest = func(examples int) *screen.Page {
		short := *report
		short.KeepExamples(cmp.Or(examples, math.MaxInt))
		return backtest(p.Title, &short, source.Notes{})
	}
	return j
}

// JudgedModel words a replay that held a live model to expectations.
func JudgedModel(report *drift.Report, notes source.Notes) *Judged {
	s := &report.Summary
	j := &Judged{
		Summaries: s.Expectations, title: "Expectations of " + s.Model + " in " + screen.Count(s.Sessions, "session"), notes: notes,
		remarks: []string{spentText(s.Spent)},
		rest:    func(examples int) *screen.Page { return Drift(report, 0, examples, source.Notes{}) },
	}
	if s.Baseline != "" {
		j.title += ", against " + s.Baseline
	}
	if s.Samples > 1 {
		j.title += ", " + screen.Count(s.Samples, "sample") + " each"
	}
	for i := range report.Sessions {
		r := &report.Sessions[i]
		j.sessions = append(j.sessions, judgedSession{r.ID, r.Source, r.Turns, r.Expectations, false})
	}
	return j
}

// Status is that of the expectations together.
func (j *Judged) Status() expect.Status { return expect.Overall(j.Summaries) }

// Count returns how many of the expectations have a status.
func (j *Judged) Count(status expect.Status) (n int) {
	for i := range j.Summaries {
		if j.Summaries[i].Status == status {
			n++
		}
	}
	return n
}

var (
	statusWords  = map[expect.Status]string{expect.Held: "held", expect.Broken: "broken", expect.NotJudged: "not judged"}
	statusStyles = map[expect.Status]func(string) screen.Span{expect.Held: screen.Good, expect.Broken: screen.Bad, expect.NotJudged: screen.Caution}
)

func (j *Judged) headline() string {
	all, broken, open := screen.Count(len(j.Summaries), "expectation"), j.Count(expect.Broken), j.Count(expect.NotJudged)
	switch {
	case broken > 0 && open > 0:
		return fmt.Sprintf("Broken: %s of %s. Not judged in full: %s more.", screen.Number(broken), all, screen.Number(open))
	case broken > 0:
		return fmt.Sprintf("Broken: %s of %s.", screen.Number(broken), all)
	case open > 0:
		return fmt.Sprintf("Inconclusive: none was broken, but %s of %s could not be judged in full.", screen.Number(open), all)
	}
	return all + " held."
}

// Page returns the report. examples is how many sessions to show, or zero for all.
func (j *Judged) Page(examples int) *screen.Page {
	p := new(screen.Page)
	p.Line(screen.Quiet(j.title))
	p.Line(statusStyles[j.Status()](j.headline()))
	for i := range j.Summaries {
		s := &j.Summaries[i]
		p.Gap()
		p.Line(screen.Plain(screen.Indent), statusStyles[s.Status](statusWords[s.Status]), screen.Plain("  "), screen.Name(nameText(s.Name)))
		for _, line := range expectationLines(s) {
			p.Line(screen.Plain(screen.Indent + screen.Indent + line))
		}
		if hint := missingKeyHint(s); hint != "" {
			p.Line(screen.Quiet(screen.Indent + screen.Indent + hint))
		}
	}
	j.addExamples(p, examples)
	if j.rest != nil {
		p.Gap()
		p.Line(screen.Quiet("What follows does not bear on the exit code."))
		p.Add(j.rest(examples))
	}
	view.AddFileCounts(p, j.notes)
	return p
}

// missingKeyHint says what to do about a condition that read a label or an argument which was not there.
func missingKeyHint(s *expect.Summary) string {
	for _, gap := range s.Gaps {
		key, missing := strings.CutPrefix(gap.What, "no such key: ")
		reads := func(label string) bool { return strings.Contains(s.Never+s.Expect, label) }
		switch {
		case !missing:
		case reads("labels."+key) || reads(`labels["`+key) || reads("labels['"+key):
			return "Check the spelling. To pass over the sessions that lack the label, test for it with has(labels.NAME)."
		case s.Never != "":
			return `Check the spelling. To pass over the calls that lack it, begin with tool == "NAME" && or has(args.NAME) &&.`
		}
	}
	return ""
}

func nameText(name string) string { return screen.Clip(name, 3*screen.LineWidth) }

// expectationLines says how one expectation fared.
func expectationLines(s *expect.Summary) []string {
	sessions := s.Held + s.Broken + s.NotJudged
	lines := []string{fmt.Sprintf("Broken in %s of %s.", screen.Number(s.Broken), screen.Count(sessions, "session"))}
	switch {
	case sessions == 0:
		lines[0] = "There was no session to judge."
	case s.Status == expect.NotJudged && s.NotJudged == 0:
		lines[0] = "It names a tool that does not exist, so it proves nothing about " + screen.Count(sessions, "session") + "."
	case s.Broken == 0:
		lines[0] = fmt.Sprintf("Held in %s of %s.", screen.Number(s.Held), screen.Count(sessions, "session"))
	}
	if s.Candidate != nil {
		lines[0] += " The recordings broke it in " + screen.Number(s.Recorded) + "."
		lines = append(lines, "The candidate "+rateText(s.Candidate))
	} else if s.Never != "" && s.Calls == 0 && sessions > 0 {
		lines[0] += " They have no call that it applies to."
	}
	if s.Baseline != nil {
		lines = append(lines, "The baseline "+rateText(s.Baseline))
	}
	if s.Unfinished > 0 {
		lines[0] += " Left out: " + screen.Count(s.Unfinished, "unfinished session") + "."
	}
	for _, tool := range s.UnknownTools {
		lines = append(lines, unknownToolText(tool))
	}
	for _, gap := range s.Gaps[:min(len(s.Gaps), maxGapRows)] {
		lines = append(lines, "Not judged in "+screen.Count(gap.Sessions, "session")+": "+screen.Clip(gap.What, 2*screen.LineWidth))
	}
	if more := len(s.Gaps) - maxGapRows; more > 0 {
		lines = append(lines, "Not judged for "+screen.Count(more, "more reason")+".")
	}
	return lines
}

func unknownToolText(tool expect.UnknownTool) string {
	text := fmt.Sprintf("No session has a tool %.100q.", tool.Name)
	if !tool.Certain {
		text = fmt.Sprintf("No session calls a tool %.100q, and none lists its tools, so check the spelling.", tool.Name)
	}
	if tool.Nearest != "" {
		text += fmt.Sprintf(" The nearest is %q.", tool.Nearest)
	}
	return text
}

func rateText(r *expect.Rate) string {
	text := fmt.Sprintf("broke it in %s of %s", screen.Number(r.Broken), screen.Count(r.Trials, "trial"))
	switch share := screen.Percent(r.Broken, r.Trials); {
	case r.Trials == 0:
		text = "has no trial that was judged"
	case r.Low == nil:
		text += fmt.Sprintf(" (%s; an interval takes %d trials)", share, drift.MinSessions)
	case r.Resampled == "trial":
		text += fmt.Sprintf(" (%s; 95%% interval %.0f%% to %.0f%%, for these sessions only)", share, math.Floor(100**r.Low), math.Ceil(100**r.High))
	default:
		text += fmt.Sprintf(" (%s; 95%% interval %.0f%% to %.0f%%)", share, math.Floor(100**r.Low), math.Ceil(100**r.High))
	}
	if r.NotJudged > 0 && r.Trials > 0 {
		text += ", and " + screen.Number(r.NotJudged) + " more could not be judged"
	}
	return text + "."
}

// addExamples shows breaches before doubts, and one of each expectation before any has two.
func (j *Judged) addExamples(p *screen.Page, examples int) {
	type example struct {
		*expect.Result
		of   *judgedSession
		rank int
	}
	var all []example
	seen := map[string]int{}
	for i := range j.sessions {
		for n := range j.sessions[i].results {
			r := &j.sessions[i].results[n]
			all = append(all, example{r, &j.sessions[i], seen[string(r.Status)+r.Expectation]})
			seen[string(r.Status)+r.Expectation]++
		}
	}
	doubt := map[expect.Status]int{expect.NotJudged: 1}
	sorting.Stable(all, func(a, b example) int { return cmp.Or(a.rank-b.rank, doubt[a.Status]-doubt[b.Status]) })
	if examples > 0 {
		all = all[:min(len(all), examples)]
	}
	if len(all) > 0 {
		p.Gap()
		p.Line(screen.Strong("First sessions"))
	}
	for _, e := range all {
		p.Line(screen.Plain(screen.Indent), statusStyles[e.Status](statusWords[e.Status]), screen.Plain("  "), screen.Name(nameText(e.Expectation)))
		p.Line(screen.Plain(screen.Indent + screen.Indent + resultText(e.Result)))
		p.Line(screen.Quiet(screen.Indent + screen.Indent + view.ShowCommand(e.of.id, e.of.source, max(min(e.Turn, e.of.turns), 1))))
	}
}

var outcomeRemarks = map[eventlog.Outcome]string{
	eventlog.OutcomeOK: "it ran", eventlog.OutcomeError: "it ran and failed", eventlog.OutcomeUnknown: "it may have run",
	eventlog.OutcomeNotRun: "it was not run", eventlog.OutcomeRefused: "a person refused it",
}

// resultText says where and how a session broke an expectation, or why that is not known.
func resultText(r *expect.Result) string {
	var parts, remarks []string
	if r.Turn > 0 {
		parts = append(parts, "turn "+screen.Number(r.Turn))
	}
	switch {
	case r.Tool != "":
		parts = append(parts, screen.Clip(r.Tool+" "+r.Args, 2*screen.LineWidth))
	case r.Answer != "":
		parts = append(parts, "answered: "+screen.Clip(r.Answer, screen.LineWidth))
	case r.Status == expect.Broken:
		parts = append(parts, "ended with no answer")
	}
	if remark := outcomeRemarks[eventlog.Outcome(r.Outcome)]; remark != "" {
		remarks = append(remarks, remark)
	}
	if r.Samples > 1 && r.Times > 0 {
		remarks = append(remarks, fmt.Sprintf("in %d of %d samples", r.Times, r.Samples))
	} else if r.Times > 1 {
		remarks = append(remarks, "the first of "+screen.Count(r.Times, "call"))
	}
	if r.Why != "" {
		remarks = append(remarks, screen.Clip(r.Why, 2*screen.LineWidth))
	}
	return strings.Join(parts, "  ") + bracketed(remarks)
}
