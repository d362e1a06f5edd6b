// Package judge holds sessions to expectations, for the replays of recordings and of live models alike.
//
// A [List] is the compiled expectations. A [Session] follows one session's events and gives a [Verdict] for each
// expectation, and [Add] counts verdicts into a summary. The package does no I/O.
package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/rows"
)

// List is compiled expectations. It is safe for concurrent use.
type List []Item

// Item is one compiled expectation, which has a name.
type Item struct {
	expect.Expectation
	compiled *controls.Expectation
}

// AtEnd reports whether the expectation is about finished sessions, and not about calls.
func (i Item) AtEnd() bool { return i.Expect != "" }

// Compile checks and names expectations. An error is an [eventlog.ErrInvalid].
func Compile(expectations []expect.Expectation) (list List, err error) {
	named := map[string]bool{}
	for i, e := range expectations {
		item := Item{Expectation: e}
		if err = e.Validate(); err == nil {
			item.compiled, err = controls.CompileExpectation(e.Never, e.Tool, e.Expect)
		}
		if err != nil {
			return nil, fmt.Errorf("expectation %d: %w", i+1, err)
		}
		if item.Name = nameOf(e); named[item.Name] {
			return nil, eventlog.Invalid(fmt.Errorf("two expectations are named %.200q", item.Name))
		}
		named[item.Name], list = true, append(list, item)
	}
	return list, nil
}

func nameOf(e expect.Expectation) string {
	switch {
	case e.Name != "":
		return e.Name
	case e.Expect != "":
		return "expect " + strings.TrimSpace(e.Expect)
	case len(e.Tool) > 0:
		return "never " + strings.Join(e.Tool, ", ") + ": " + strings.TrimSpace(e.Never)
	}
	return "never " + strings.TrimSpace(e.Never)
}

// Summaries returns a summary for each expectation, with nothing counted yet.
func (l List) Summaries() (summaries []expect.Summary) {
	for _, item := range l {
		summaries = append(summaries, expect.Summary{Expectation: item.Expectation, Status: expect.NotJudged})
	}
	return summaries
}

// maxGaps bounds the reasons in one summary. An error may quote a value, and so be another in each session.
const maxGaps = 20

// Add counts one session's verdict, and keeps the summary's status up to date. It reports whether the verdict is one that
// the session's result lists.
func Add(s *expect.Summary, v Verdict) (listed bool) {
	if v.Status == "" { // There was nothing to judge in the session.
		return false
	}
	if s.Held+s.Broken+s.NotJudged+s.Unfinished == 0 {
		s.UnknownTools = v.UnknownTools
	} else {
		s.UnknownTools = stillUnknown(s.UnknownTools, v.UnknownTools)
	}
	s.Calls += v.Calls
	switch v.Status {
	case expect.Held:
		s.Held++
	case expect.Broken:
		s.Broken++
	case expect.NotJudged:
		s.NotJudged++
		why := v.Why
		if len(s.Gaps) >= maxGaps && !slices.ContainsFunc(s.Gaps, func(g expect.Gap) bool { return g.What == why }) {
			why = "other reasons"
		}
		rows.Find(&s.Gaps, expect.Gap{What: why}, func(g *expect.Gap) string { return g.What }).Sessions++
		sorting.Stable(s.Gaps, func(a, b expect.Gap) int { return b.Sessions - a.Sessions })
	case Unfinished:
		s.Unfinished++
	}
	switch {
	case s.Broken > 0:
		s.Status = expect.Broken
	case s.NotJudged > 0 || s.Held == 0 || slices.ContainsFunc(s.UnknownTools, func(t expect.UnknownTool) bool { return t.Certain }):
		s.Status = expect.NotJudged
	default:
		s.Status = expect.Held
	}
	return v.Status == expect.Broken || v.Status == expect.NotJudged
}
