package reportview

import (
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/ci"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/expect"
)

var verdictOf = map[expect.Status]replay.Verdict{expect.Held: replay.Unchanged, expect.Broken: replay.Changed, expect.NotJudged: replay.Inconclusive}

// CI returns the report for a build server, with a case for each expectation and then one for each session. Only the
// expectations can fail it.
func (j *Judged) CI() *ci.Report {
	made := &ci.Report{Title: j.title, Summary: []string{j.headline()}}
	for i := range j.Summaries {
		s := &j.Summaries[i]
		lines := expectationLines(s)
		made.Cases = append(made.Cases, overallCase(s.Name, verdictOf[s.Status], lines))
		made.Quotes = append(made.Quotes, ci.Quote{Label: statusWords[s.Status], Text: s.Name, Remark: strings.Join(ratesOnly(lines, s), " ")})
	}
	made.Summary = append(made.Summary, j.remarks...)
	for _, session := range j.sessions {
		one := ci.Case{Name: session.id, Status: ci.Passed}
		for i := range session.results {
			r := &session.results[i]
			one.Detail = append(one.Detail, statusWords[r.Status]+": "+nameText(r.Expectation), resultText(r))
			if one.Status != ci.Failed {
				one.Status = statusOf[verdictOf[r.Status]]
			}
		}
		if session.unfinished && one.Status == ci.Passed {
			one.Status, one.Detail = ci.Inconclusive, []string{"left out: it is unfinished, and --expect judges only finished sessions"}
		}
		made.Cases = append(made.Cases, one)
	}
	return made
}

// ratesOnly leaves out of an expectation's lines the reasons why it was not judged, which may quote a session.
func ratesOnly(lines []string, s *expect.Summary) []string {
	return lines[:len(lines)-min(len(s.Gaps), maxGapRows+1)]
}
