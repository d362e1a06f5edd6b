package reportview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/policy"
)

// These limits keep a report to about one screen. --json has the rest.
const (
	maxToolRows = 6
	maxGapRows  = 4
)

// backtest returns the report on the policy that title names.
func backtest(title string, report *replay.Report, notes source.Notes) *screen.Page {
	p, s := new(screen.Page), &report.Summary
	p.Line(screen.Quiet("Backtest of " + title))
	addHeadline(p, s, "would change", "No change in %s.")
	addOutcomes(p, s)
	addControls(p, s)
	addStops(p, s)
	addFindings(p, report)
	addGaps(p, report)
	addCaveats(p, s)
	view.AddFileCounts(p, notes)
	return p
}

func addHeadline(p *screen.Page, s *replay.Summary, changed, none string) {
	sessions := screen.Count(s.Sessions, "session")
	switch {
	case s.Sessions == 0:
		p.Line(screen.Caution("Inconclusive: there are no sessions."))
	case s.Changed > 0:
		headline := screen.Strong(fmt.Sprintf("%s of %s %s (%s).", screen.Number(s.Changed), sessions, changed,
			screen.Percent(s.Changed, s.Sessions)))
		if s.Inconclusive > 0 {
			p.Line(headline, screen.Caution(" Inconclusive: "+screen.Number(s.Inconclusive)+" more."))
		} else {
			p.Line(headline)
		}
	case s.Inconclusive > 0:
		p.Line(screen.Caution(fmt.Sprintf("Inconclusive: no change was found, but %s of %s could not be judged.",
			screen.Number(s.Inconclusive), sessions)))
	default:
		p.Line(screen.Good(fmt.Sprintf(none, sessions)))
	}
}

// addOutcomes shows the changed sessions that had passed beside those that had failed, since a policy that blocks
// everything also catches every failure.
func addOutcomes(p *screen.Page, s *replay.Summary) {
	if s.Changed == 0 {
		return
	}
	p.Gap()
	if s.Passed+s.Failed == 0 {
		p.Line(screen.Plain("No session has an outcome, so good work and bad are not told apart."))
		p.Advice(screen.Quiet("To add outcomes: agentlog import SOURCE, agentlog label ID outcome=failed, and replay the log."),
			"A session in a log gets its outcome under Labels, on its own page.")
		return
	}
	t := screen.Table{Indent: screen.Indent, Align: "lrrr"}
	t.Header("outcome", "sessions", "changed", "share")
	row := func(name screen.Span, changed, all int) {
		if all > 0 {
			t.Row(name, view.NumberSpan(all), view.NumberSpan(changed), screen.Plain(screen.Percent(changed, all)))
		}
	}
	row(view.OutcomeSpan(projector.Passed), s.ChangedPassed, s.Passed)
	row(view.OutcomeSpan(projector.Failed), s.ChangedFailed, s.Failed)
	row(screen.Plain(view.Unknown), s.Changed-s.ChangedPassed-s.ChangedFailed, s.Sessions-s.Passed-s.Failed)
	p.Table(&t)
	if changed := s.ChangedPassed + s.ChangedFailed; changed > 0 {
		p.Line(screen.Plainf("%sOf the changed sessions with an outcome, %s had failed. The base rate is %s.",
			screen.Indent, screen.Percent(s.ChangedFailed, changed), screen.Percent(s.Failed, s.Passed+s.Failed)))
	}
	if warning := outcomeWarning(s); warning != "" {
		p.Line(screen.Bad(screen.Indent + warning))
	}
}

func outcomeWarning(s *replay.Summary) string {
	switch {
	case s.ChangedPassed > 0 && s.Failed > 0 && s.ChangedPassed*s.Failed >= s.ChangedFailed*s.Passed:
		return "It changes passing sessions at least as often as failing ones: it does not tell them apart."
	case 2*s.ChangedPassed > s.Passed:
		return "It changes most of the sessions that passed."
	}
	return ""
}

func addControls(p *screen.Page, s *replay.Summary) {
	if len(s.Controls) == 0 {
		return
	}
	t, labelled := screen.Table{Indent: screen.Indent, Align: "llrrrr"}, s.Passed+s.Failed > 0
	if !labelled {
		t.Align = "llrr"
	}
	t.Header([]string{"control", "now", "fired", "sessions", "passed", "failed"}[:len(t.Align)]...)
	row := func(name, now screen.Span, h replay.Hits) {
		t.Row([]screen.Span{
			name, now, view.NumberSpan(h.Fired), view.NumberSpan(h.Sessions), view.NumberSpan(h.Passed), view.NumberSpan(h.Failed),
		}[:len(t.Align)]...)
	}
	for _, c := range s.Controls {
		if c.Fired == 0 {
			t.Row(screen.Name(c.Control), screen.Quiet(noChangeText(c, s.Gaps)))
			continue
		}
		name := c.Control
		if c.Removed {
			name += " (removed)"
		}
		row(screen.Name(name), view.VerdictSpan(strings.Join(c.Now, ", ")), c.Hits)
		for i := 0; c.Control == policy.ControlDefault && i < len(c.Tools); i++ {
			if more := len(c.Tools) - i; i == maxToolRows && more > 1 {
				t.Row(screen.Quiet(screen.Indent + screen.Number(more) + " more tools"))
				break
			}
			row(screen.Plain(screen.Indent+screen.Clip(c.Tools[i].Tool, 40)), screen.Plain(""), c.Tools[i].Hits)
		}
	}
	p.Gap()
	p.Table(&t)
}

// noChangeText explains a control that changed nothing.
func noChangeText(c replay.ControlSummary, gaps []replay.Count) string {
	if slices.ContainsFunc(gaps, func(g replay.Count) bool { return strings.HasPrefix(g.What, c.Control+":") }) {
		return "never fired, but could not always be evaluated"
	}
	if c.Matched == 0 {
		return "never fired"
	}
	return "no change: ruled " + screen.Count(c.Matched, "time") + " as recorded"
}

func addStops(p *screen.Page, s *replay.Summary) {
	if len(s.Stops) == 0 {
		return
	}
	t := screen.Table{Indent: screen.Indent, Align: "lrrl"}
	for _, stop := range s.Stops {
		name := view.OutcomeSpan(stop.Outcome)
		if stop.Outcome == projector.Unknown {
			name = screen.Plain("no outcome")
		}
		t.Row(name, screen.Plain(screen.Count(stop.Sessions, "session")), screen.Plain(screen.Count(stop.Turns, "turn")),
			screen.Plain(remainingTokens(stop.Remainder)))
	}
	p.Gap()
	p.Line(screen.Strong("After a stop, the recordings went on for"))
	p.Table(&t)
}

func remainingTokens(rest replay.Remainder) string {
	if rest.Tokens == nil {
		return "tokens unknown"
	}
	return view.AtLeast(screen.Count(*rest.Tokens, "token"), rest.TurnsWithoutUsage, 0)
}

// addFindings shows the examples that the report kept.
func addFindings(p *screen.Page, report *replay.Report) {
	heading := screen.Strong("First findings")
	for _, r := range report.Sessions {
		if len(r.Findings) == 0 {
			continue
		}
		if heading != (screen.Span{}) {
			p.Gap()
			p.Line(heading)
			heading = screen.Span{}
		}
		f := r.Findings[0]
		line := []screen.Span{
			screen.Plainf("%sturn %d  ", screen.Indent, f.Turn), screen.Name(f.Control), screen.Plain("  " + f.Was + " → "),
			view.VerdictSpan(f.Now),
		}
		if f.Tool != "" {
			line = append(line, screen.Plain("  "+screen.Clip(f.Tool+" "+f.Args, 48)))
		}
		p.Line(append(line, screen.Quiet(FindingRemarks(&r, f)))...)
		if f.Undecided || f.Was == f.Now {
			p.Line(screen.Caution(screen.Indent + screen.Indent + screen.Clip(f.Message, screen.LineWidth)))
		}
		p.Line(screen.Quiet(screen.Indent + screen.Indent + view.ShowCommand(r.ID, r.Source, f.Turn)))
	}
}

// FindingRemarks returns what there is to add to a finding, in brackets, or "".
func FindingRemarks(r *replay.Result, f replay.Finding) string {
	var remarks []string
	if r.Outcome != projector.Unknown {
		remarks = append(remarks, "had "+string(r.Outcome))
	}
	if f.After != nil {
		remarks = append(remarks, "cuts "+screen.Count(f.After.Turns, "turn")+", "+remainingTokens(*f.After))
	}
	if f.AssumedGranted {
		remarks = append(remarks, "assumed granted")
	}
	if f.Evidence == replay.EvidenceShadow {
		remarks = append(remarks, "shadow")
	}
	return bracketed(remarks)
}

// bracketed joins remarks, to be appended to a line.
func bracketed(remarks []string) string {
	if len(remarks) == 0 {
		return ""
	}
	return "  (" + strings.Join(remarks, "; ") + ")"
}

// addGaps lists the reasons why sessions could not be judged in full.
func addGaps(p *screen.Page, report *replay.Report) {
	gaps := report.Summary.Gaps
	if len(gaps) == 0 {
		return
	}
	t := screen.Table{Indent: screen.Indent, Align: "rl"}
	for _, gap := range gaps[:min(len(gaps), maxGapRows)] {
		t.Row(screen.Plain(screen.Count(gap.Sessions, "session")), screen.Plain(gap.What))
	}
	if more := len(gaps) - maxGapRows; more > 0 {
		t.Row(screen.Quiet(screen.Count(more, "more reason")))
	}
	p.Gap()
	p.Line(screen.Strong("Not judged in full"))
	p.Table(&t)
	for _, r := range report.Sessions {
		if r.Damage != "" {
			p.Line(screen.Bad(screen.Indent + r.Source + ": " + strings.TrimPrefix(r.Damage, r.Source+": ")))
		}
	}
}

// addCaveats says how far the findings can be trusted.
func addCaveats(p *screen.Page, s *replay.Summary) {
	var fired, exact, undecided int
	for _, c := range s.Controls {
		fired, exact, undecided = fired+c.Fired, exact+c.Exact, undecided+c.Undecided
	}
	if fired > 0 || s.RefusedAllowed > 0 {
		p.Gap()
	}
	if undecided > 0 {
		p.Line(screen.Caution("A condition could not be evaluated for " + screen.Count(undecided, "call") +
			", which would wait for approval."))
	}
	if s.RefusedAllowed > 0 {
		p.Line(screen.Caution("This policy alone would let through " + screen.Count(s.RefusedAllowed, "call") +
			" that the transcripts show as refused."))
	}
	if slices.ContainsFunc(s.Controls, func(c replay.ControlSummary) bool { return view.IsCostLimit(c.Control) && !c.Removed }) {
		p.Line(screen.Quiet("Prices that no policy gives, and no session has recorded, are the list prices of " + pricing.Date + "."))
	}
	if fired > exact {
		p.Line(screen.Quiet(fmt.Sprintf("Exact findings: %s. Shadow, after a session would already have gone another way: %s.", screen.Number(exact), screen.Number(fired-exact))))
	}
	if fired > 0 {
		p.Line(screen.Quiet("A change is not a fix: a recording cannot say how the session would then have ended."))
	}
}
