package reportview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/source"
)

// DriftDocument is the JSON of replay --model.
type DriftDocument struct {
	// Status is that of the expectations together, if there are any.
	Status  expect.Status  `json:"expectations_status,omitzero"`
	Verdict replay.Verdict `json:"verdict"`
	drift.Report
	view.Files
}

var kindWords = map[drift.Kind]string{
	drift.OtherTool:      "another tool",
	drift.OtherArguments: "other arguments",
	drift.Acts:           "acts instead of answering",
	drift.Answered:       "answers instead of acting",
	drift.Miss:           "a call with no recorded result",
	drift.LeftPath:       "left the path",
	drift.OtherWrites:    "other writes",
	drift.OtherEnd:       "another end",
}

// Drift returns the report of a replay against a model. threshold is the share of drift that is allowed. examples is
// how many findings to show, or zero for all.
func Drift(report *drift.Report, threshold float64, examples int, notes source.Notes) *screen.Page {
	p, s := new(screen.Page), &report.Summary
	p.Line(screen.Quiet(driftTitle(s)))
	style := map[replay.Verdict]func(string) screen.Span{replay.Changed: screen.Strong, replay.Inconclusive: screen.Caution, replay.Unchanged: screen.Good}[s.Verdict(threshold)]
	for _, sentence := range driftSentences(s, threshold) {
		p.Line(style(sentence))
		style = screen.Plain
	}
	addNoise(p, s)
	addKinds(p, s)
	addRemoved(p, s)
	addCounts(p, "Against the recordings", s.Changes)
	addDriftFindings(p, "First findings", report.Sessions, false, examples)
	addDriftFindings(p, "In sessions that had failed (no regression)", report.Sessions, true, examples)
	addCounts(p, "Not judged in full", s.Gaps)
	if s.Spent.FirstError != "" {
		p.Line(screen.Bad(screen.Indent + "The first failure: " + screen.Clip(s.Spent.FirstError, 3*screen.LineWidth)))
	}
	p.Gap()
	p.Line(screen.Quiet(spentText(s.Spent)))
	if s.StepsDiffering > 0 {
		p.Line(screen.Quiet("Different is not worse. To tell that, run both and compare their outcomes."))
	}
	view.AddFileCounts(p, notes)
	return p
}

func driftTitle(s *drift.Summary) string {
	title := map[bool]string{false: "Stepwise", true: "Free"}[s.Free] + " replay of " + screen.Count(s.Sessions, "session") +
		" on " + s.Model
	if s.Baseline != "" {
		title += ", against " + s.Baseline
	}
	if s.Empty > 0 {
		title += " (and " + screen.Number(s.Empty) + " with no step)"
	}
	if s.Samples > 1 {
		title += ", " + screen.Count(s.Samples, "sample") + " each"
	}
	return title
}

// driftSentences sums the replay up, with the verdict first.
func driftSentences(s *drift.Summary, threshold float64) (sentences []string) {
	unit := stepWord(s)
	switch {
	case s.Steps == s.StepsInconclusive:
		return []string{"Inconclusive: no " + unit + " was compared."}
	case s.Steps > s.HadFailed.Steps:
		sentences = regressionSentences(s, threshold)
	case s.Verdict(threshold) == replay.Inconclusive:
		sentences = []string{"Inconclusive: not every session was replayed in full."}
	default:
		sentences = []string{"No regression is possible: every session had failed. To test that a fault is gone, use --never or --expect."}
	}
	if s.HadFailed.Steps > 0 {
		sentences = append(sentences, hadFailedSentence(s))
	}
	if s.StepsInconclusive > 0 && !s.Free {
		sentences = append(sentences, "Inconclusive: "+screen.Count(s.StepsInconclusive, unit)+" more, with no answer.")
	}
	switch {
	case s.Steps == s.HadFailed.Steps:
	case s.Noise == nil:
		sentences = append(sentences, "Noise was not measured: two runs of one model differ too. Give the recorded model as --baseline.")
	case !slices.ContainsFunc(s.Recorded, func(c replay.Count) bool { return c.What == "unknown" || strings.Contains(c.What, s.Baseline) }):
		sentences = append(sentences, "The baseline is not the model that was recorded ("+screen.Clip(s.Recorded[0].What, 60)+
			"), so its differences are more than noise.")
	}
	return sentences
}

// regressionSentences are about the sessions that had not failed, which alone decide the verdict.
func regressionSentences(s *drift.Summary, threshold float64) (sentences []string) {
	failed, unit := &s.HadFailed, stepWord(s)
	answered := s.Steps - s.StepsInconclusive - (failed.Steps - failed.StepsInconclusive)
	differing, changed := s.StepsDiffering-failed.StepsDiffering, s.Changed-s.ChangedFailed
	if answered == 0 {
		return []string{"Inconclusive: no " + unit + " was compared, except in sessions that had failed."}
	}
	if s.Noise != nil {
		sentences = append(sentences, noiseSentence(s, threshold))
	}
	switch {
	case s.Free:
		sessions, unchanged := s.Sessions-s.Failed, s.Unchanged-failed.Unchanged
		return append(sentences, fmt.Sprintf("%s of %s reached the same end, and %s another. For %s, it is not known.",
			screen.Number(unchanged), screen.Count(sessions, "session"), screen.Number(changed), screen.Number(sessions-unchanged-changed)))
	case differing == 0:
		return append(sentences, "None of "+screen.Count(answered, unit)+" differs from its recording.")
	}
	return append(sentences, fmt.Sprintf("The calls differ at %s of %s (%s), in %s; %s of those concern a write.",
		screen.Number(differing), screen.Count(answered, unit), screen.Percent(differing, answered),
		screen.Count(changed, "session"), screen.Number(s.WritesDiffering-failed.WritesDiffering)))
}

func hadFailedSentence(s *drift.Summary) string {
	failed := &s.HadFailed
	lead := "Counted apart: " + screen.Count(s.Failed, "session") + " that had failed"
	answered := screen.Count(failed.Steps-failed.StepsInconclusive, stepWord(s))
	switch {
	case failed.Steps == failed.StepsInconclusive:
		return lead + ", with no answer."
	case failed.StepsDiffering == 0:
		return lead + ", where the calls are the same at " + answered + "."
	}
	return lead + ", where the calls differ at " + screen.Number(failed.StepsDiffering) + " of " + answered + ". That is no regression."
}

func stepWord(s *drift.Summary) string { return map[bool]string{false: "step", true: "run"}[s.Free] }

func noiseSentence(s *drift.Summary, threshold float64) string {
	n, allowed := s.Noise, ""
	if threshold > 0 {
		allowed = fmt.Sprintf(" and the %.4g points allowed", 100*threshold)
	}
	switch {
	case n.All.Low == nil && n.Tasks < n.Sessions:
		return fmt.Sprintf("Inconclusive: it takes %d tasks to tell drift from noise, and the %s are trials of %d.",
			drift.MinSessions, screen.Count(n.Sessions, "session"), n.Tasks)
	case n.All.Low == nil:
		return fmt.Sprintf("Inconclusive: it takes %d sessions to tell drift from noise, and there are %d.", drift.MinSessions, n.Sessions)
	case n.Writes.Beyond(threshold):
		return "Drift in writes, beyond noise" + allowed + ": " + excessText(&n.Writes) + "."
	case n.All.Beyond(threshold):
		return "Drift beyond noise" + allowed + ": " + excessText(&n.All) + "."
	}
	return "No drift found beyond noise" + allowed + ": " + excessText(&n.All) + "."
}

func excessText(e *drift.Excess) string {
	return fmt.Sprintf("%+.1f points (95%% interval %s)", 100*e.Excess, intervalText(e))
}

func intervalText(e *drift.Excess) string {
	if e.Low == nil {
		return view.Unknown
	}
	return fmt.Sprintf("%+.1f to %+.1f", 100**e.Low, 100**e.High)
}

func addNoise(p *screen.Page, s *drift.Summary) {
	if s.Noise == nil || s.Noise.Compared == 0 {
		return
	}
	t := screen.Table{Indent: screen.Indent, Align: "lrrrr"}
	compared := "of " + screen.Count(s.Noise.Compared, stepWord(s))
	if s.Noise.Tasks < s.Noise.Sessions {
		compared += " in " + screen.Count(s.Noise.Tasks, "task")
	}
	t.Header(compared, "candidate", "baseline", "excess", "95% interval")
	row := func(name string, e *drift.Excess) {
		t.Row(screen.Plain(name), screen.Plainf("%.1f%%", 100*e.Candidate), screen.Plainf("%.1f%%", 100*e.Baseline),
			screen.Plainf("%+.1f", 100*e.Excess), screen.Plain(intervalText(e)))
	}
	row("differ in a write", &s.Noise.Writes)
	row("differ at all", &s.Noise.All)
	p.Gap()
	p.Table(&t)
}

func addKinds(p *screen.Page, s *drift.Summary) {
	if s.StepsDiffering == s.HadFailed.StepsDiffering {
		return
	}
	columns := 3
	if s.Noise != nil {
		columns++
	}
	kinds := screen.Table{Indent: screen.Indent, Align: "lrrr"[:columns]}
	tools := screen.Table{Indent: screen.Indent, Align: "lrrrr"[:columns+1]}
	kinds.Header([]string{"how", stepWord(s) + "s", "writes", "baseline"}[:columns]...)
	for _, k := range s.Kinds {
		kinds.Row([]screen.Span{
			screen.Plain(kindWords[k.Kind]), view.NumberSpan(k.Steps), view.NumberSpan(k.Writes), view.NumberSpan(k.Baseline),
		}[:columns]...)
	}
	p.Gap()
	p.Table(&kinds)
	differing := slices.DeleteFunc(slices.Clone(s.Tools), func(t drift.ToolSummary) bool { return t.Differing == 0 })
	if s.Free || len(differing) == 0 {
		return
	}
	tools.Header([]string{"tool", "recorded", "differing", "writes", "baseline"}[:columns+1]...)
	for _, t := range differing[:min(len(differing), maxToolRows)] {
		tools.Row([]screen.Span{
			screen.Name(screen.Clip(t.Tool, 40)), view.NumberSpan(t.Recorded), view.NumberSpan(t.Differing),
			view.NumberSpan(t.Writes), view.NumberSpan(t.Baseline),
		}[:columns+1]...)
	}
	if more := len(differing) - maxToolRows; more > 0 {
		tools.Row(screen.Quiet(screen.Count(more, "more tool")))
	}
	p.Gap()
	p.Table(&tools)
}

func addRemoved(p *screen.Page, s *drift.Summary) {
	if len(s.Controls) > 0 {
		p.Gap()
	}
	for _, c := range s.Controls {
		p.Line(screen.Plain(screen.Indent), screen.Name(c.Control), screen.Plain("  "+removedControlText(c)))
	}
}

// removedControlText says whether the runs show that a control removed by --without is still needed.
func removedControlText(c drift.ControlSummary) string {
	recorded := "It had acted in " + screen.Count(c.Recorded, "recording")
	switch {
	case c.Fired > 0:
		return fmt.Sprintf("is still needed: it would have acted %s, in %s. %s.", screen.Count(c.Fired, "time"),
			screen.Count(c.Sessions, "session"), recorded)
	case c.Recorded == 0:
		return "would not have acted, and had not in the recordings either, so they do not show that it can go."
	case c.Unfinished > 0:
		return fmt.Sprintf("would not have acted. %s, but the runs of %s of those broke off.", recorded, screen.Number(c.Unfinished))
	}
	return "would not have acted on these runs. " + recorded + "."
}

func addCounts(p *screen.Page, heading string, counts []replay.Count) {
	if len(counts) == 0 {
		return
	}
	t := screen.Table{Indent: screen.Indent, Align: "rl"}
	for _, c := range counts[:min(len(counts), 2*maxGapRows)] {
		t.Row(screen.Plain(screen.Count(c.Sessions, "session")), screen.Plain(screen.Clip(c.What, 2*screen.LineWidth)))
	}
	if more := len(counts) - 2*maxGapRows; more > 0 {
		t.Row(screen.Quiet("and " + screen.Number(more) + " more"))
	}
	p.Gap()
	p.Line(screen.Strong(heading))
	p.Table(&t)
}

// addDriftFindings shows the most telling findings first: those where the baseline kept to the recording, then writes,
// then one for each tool before any repeats. It shows either the sessions that had failed, or the others.
func addDriftFindings(p *screen.Page, heading string, sessions []drift.Result, hadFailed bool, examples int) {
	type example struct {
		*drift.Finding
		of   *drift.Result
		rank []int
	}
	var all []example
	seen, rank := map[string]int{}, map[bool]int{true: 1}
	for i := range sessions {
		if (sessions[i].Outcome == projector.Failed) != hadFailed {
			continue
		}
		for n := range sessions[i].Findings {
			f := &sessions[i].Findings[n]
			noisy := f.BaselineDiffering != nil && *f.BaselineDiffering > 0
			way := fmt.Sprint(f.Kind, f.Tool, noisy)
			all = append(all, example{f, &sessions[i], []int{rank[noisy], rank[!f.Write], seen[way]}})
			seen[way]++
		}
	}
	sorting.Stable(all, func(a, b example) int { return slices.Compare(a.rank, b.rank) })
	if examples > 0 {
		all = all[:min(len(all), examples)]
	}
	if len(all) > 0 {
		p.Gap()
		p.Line(screen.Strong(heading))
	}
	for _, e := range all {
		p.Line(screen.Plainf("%sturn %d  ", screen.Indent, e.Turn), screen.Caution(kindWords[e.Kind]),
			screen.Quiet(driftRemarks(e.Finding, e.of)))
		p.Line(screen.Quiet(screen.Indent+screen.Indent+"was  "), screen.Plain(screen.Clip(e.Was, screen.LineWidth)))
		p.Line(screen.Quiet(screen.Indent+screen.Indent+"now  "), screen.Plain(screen.Clip(e.Now, screen.LineWidth)))
		p.Line(screen.Quiet(screen.Indent + screen.Indent + view.ShowCommand(e.of.ID, e.of.Source, max(min(e.Turn, e.of.Turns), 1))))
	}
}

func driftRemarks(f *drift.Finding, of *drift.Result) string {
	var remarks []string
	if paths := strings.Join(f.Paths, ", "); paths != "" {
		remarks = append(remarks, "at "+screen.Clip(paths, screen.LineWidth/2))
	}
	if f.Write {
		remarks = append(remarks, "a write")
	}
	if f.Samples > 1 {
		remarks = append(remarks, fmt.Sprintf("in %d of %d samples", f.Differing, f.Samples))
	}
	if f.BaselineDiffering != nil && *f.BaselineDiffering > 0 {
		remarks = append(remarks, "the baseline differs too")
	}
	if of.Outcome != projector.Unknown {
		remarks = append(remarks, "had "+string(of.Outcome))
	}
	return bracketed(remarks)
}
