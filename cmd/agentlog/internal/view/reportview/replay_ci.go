package reportview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/source"
)

var statusOf = map[replay.Verdict]ci.Status{replay.Unchanged: ci.Passed, replay.Changed: ci.Failed, replay.Inconclusive: ci.Inconclusive}

// overallCase is the first case of a report. It also fails if the verdict is inconclusive, since a build server treats
// a skipped test as harmless.
func overallCase(name string, verdict replay.Verdict, sentences []string) ci.Case {
	if verdict == replay.Inconclusive {
		return ci.Case{Name: name, Status: ci.Failed, Detail: append([]string{"It is inconclusive, which is no pass."}, sentences...)}
	}
	return ci.Case{Name: name, Status: statusOf[verdict], Detail: sentences}
}

// sessionCase fails only if the overall case does, since a change within the threshold is not a failure.
func sessionCase(id string, verdict, whole replay.Verdict, detail []string) ci.Case {
	if verdict == replay.Changed && whole != replay.Changed {
		return ci.Case{Name: id, Status: ci.Noted, Detail: detail}
	}
	return ci.Case{Name: id, Status: statusOf[verdict], Detail: detail}
}

// AddReplay adds an exact replay or a backtest to a report for a build server. name tells the runs of a sweep apart.
func AddReplay(to *ci.Report, name string, report *replay.Report, verdict replay.Verdict) {
	s := &report.Summary
	sentence := fmt.Sprintf("%s%s of %s changed; %s of those had passed. Inconclusive: %s.",
		name, screen.Number(s.Changed), screen.Count(s.Sessions, "session"), screen.Number(s.ChangedPassed), screen.Number(s.Inconclusive))
	to.Summary, to.Cases = append(to.Summary, sentence), append(to.Cases, overallCase(name+"all sessions", verdict, []string{sentence}))
	for _, r := range report.Sessions {
		var detail []string
		for _, f := range r.Findings {
			detail = append(detail, strings.Join(strings.Fields(fmt.Sprintf("turn %d: %s %s → %s %s (%s)", f.Turn, f.Control,
				f.Was, f.Now, f.Tool, f.Evidence)), " "))
		}
		to.Cases = append(to.Cases, sessionCase(name+r.ID, r.Verdict, verdict, append(detail, r.Gaps...)))
	}
}

// DriftCI returns a replay against a model as a report for a build server.
func DriftCI(report *drift.Report, threshold float64) *ci.Report {
	s := &report.Summary
	verdict, sentences := s.Verdict(threshold), driftSentences(s, threshold)
	made := &ci.Report{
		Title: driftTitle(s), Summary: slices.Clone(sentences), Cases: []ci.Case{overallCase("all sessions", verdict, sentences)},
	}
	for _, c := range s.Controls {
		made.Summary = append(made.Summary, c.Control+" "+removedControlText(c))
	}
	made.Summary = append(made.Summary, spentText(s.Spent))
	for _, r := range report.Sessions {
		var detail []string
		for _, f := range r.Findings {
			detail = append(detail, fmt.Sprintf("turn %d, %s: %s → %s", f.Turn, kindWords[f.Kind],
				screen.Clip(f.Was, screen.LineWidth*4/5), screen.Clip(f.Now, screen.LineWidth*4/5)))
		}
		one := sessionCase(r.ID, r.Verdict, verdict, append(detail, r.Gaps...))
		if r.Outcome == projector.Failed && len(r.Findings) > 0 {
			one.Status, one.Detail = ci.Noted, append([]string{"It had failed, so a difference is no regression."}, one.Detail...)
		}
		made.Cases = append(made.Cases, one)
	}
	return made
}

// WithUnread adds a failure for each file that could not be read, since the check did not cover it.
func WithUnread(report *ci.Report, notes source.Notes) *ci.Report {
	for _, note := range notes.Broken {
		report.Cases = append(report.Cases, ci.Case{Name: note.File, Status: ci.Failed, Detail: []string{note.Reason()}})
	}
	return report
}
