package replaytest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/internal/judge"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// Expectations say what [Expect] holds an agent to, and what a refresh of its answers may cost.
type Expectations struct {
	// List needs at least one. [expect.Load] reads it from a file.
	List []expect.Expectation
	// Samples is how often the model is asked each question. Every sample must meet the expectations. Zero means 3.
	Samples int
	// Ignore has the paths of arguments in which a free run's call may differ from the recorded one, and still get its
	// result, such as timestamp or book_*:note.
	Ignore []string

	// MaxCalls and MaxCost cap one refresh of this test. Zero means 200 calls, and 2 dollars if the model's prices are
	// known. It is an error to set MaxCost if they are not.
	MaxCalls int
	MaxCost  eventlog.Money

	// File keeps the answers, and belongs to this test alone. By default it is beside the sessions, and has the test's name.
	File string
	// Secrets are masked in the prompt, the tools and the answers, as the agent's own and its model's key are.
	Secrets []string
}

const (
	defaultSamples  = 3
	defaultMaxCalls = 200
	defaultMaxUSD   = 2

	refreshVariable = "AGENTLOG_REFRESH"
)

// Expect holds an agent's model to expectations, in the situations of the agent's kept sessions. path is an export, a
// log, or a folder of them. The model gets today's prompt, tools and settings, and no tool or hook runs.
//
// The model's answers come from a file, which you commit, so the test calls no model and the agent's Model may be nil.
// It fails if an answer breaks an expectation, if one cannot be judged, or if the file lacks an answer, as it does once
// the prompt, the tools, the model or its settings have changed.
//
// With AGENTLOG_REFRESH=1 in the environment, the model is asked for the answers that are missing, and those that are
// no longer used are dropped. That sends it the sessions, and costs money. With AGENTLOG_REFRESH=all it is asked everything anew.
func Expect(tb testing.TB, agents runtime.Agents, path string, want Expectations) {
	tb.Helper()
	t, err := newLiveTest(tb, agents, path, want)
	if err == nil {
		err = t.run(os.Getenv(refreshVariable))
	}
	if err != nil {
		tb.Errorf("replaytest: %s", printableLines(err.Error()))
	}
}

// liveTest is one call of [Expect].
type liveTest struct {
	Expectations
	tb    testing.TB
	parts []*part
	file  *answerFile
}

func newLiveTest(tb testing.TB, agents runtime.Agents, path string, want Expectations) (t *liveTest, err error) {
	tb.Helper()
	switch {
	case len(want.List) == 0:
		return nil, errors.New("there is no expectation, so nothing would be checked")
	case want.Samples < 0 || want.MaxCalls < 0 || want.MaxCost < 0:
		return nil, errors.New("the samples and the caps cannot be negative")
	}
	compiled, err := judge.Compile(want.List)
	if err != nil {
		return nil, err
	}
	want.List = nil
	for _, summary := range compiled.Summaries() { // Each gets its name here, since a part may be held to only some.
		want.List = append(want.List, summary.Expectation)
	}
	today, err := newCurrentAgents(agents, []Option{WithSecrets(want.Secrets...)})
	if err != nil {
		return nil, err
	}
	want.Samples, want.MaxCalls = cmp.Or(want.Samples, defaultSamples), cmp.Or(want.MaxCalls, defaultMaxCalls)
	want.File = cmp.Or(want.File, answersPath(path, tb.Name()))
	t = &liveTest{Expectations: want, tb: tb}
	if t.file, err = openAnswerFile(tb, want.File); err != nil {
		return nil, err
	}
	seen := map[string]int{}
	return t, today.eachSession(tb, path, want.File, func(set *source.Set, r *source.Recording) error {
		parts, err := today.partsOf(tb.Context(), set, r)
		if seen[r.ID]++; seen[r.ID] > 1 { // Two files may use one id.
			for _, p := range parts {
				p.Session += fmt.Sprintf(" (%d)", seen[r.ID])
			}
		}
		t.parts = append(t.parts, parts...)
		return err
	})
}

// run refreshes the answers if that is asked for. The verdict then comes from the file alone, so that it is the one
// that a build server will reach.
func (t *liveTest) run(refresh string) (err error) {
	t.tb.Helper()
	refreshing := refresh == "1" || refresh == "all"
	if refreshing {
		err = t.refresh(refresh == "all")
	} else if refresh != "" && refresh != "0" {
		return fmt.Errorf("%s must be 1, all or 0, not %.40q", refreshVariable, refresh)
	}
	complete, failure := t.judge()
	switch unused := t.file.unused(); {
	case err != nil || failure != nil || !complete:
	case refreshing:
		err = t.file.dropUnused()
	case unused > 0:
		t.tb.Logf("replaytest: answers in %s that are no longer used: %d. This drops them, and asks nothing:\n\t%s", t.File, unused, t.refreshCommand())
	}
	return errors.Join(err, failure)
}

// judge holds the kept answers to the expectations. It reports whether the file had all that were needed.
func (t *liveTest) judge() (complete bool, err error) {
	t.tb.Helper()
	var stale []string
	summaries, failed := map[string][]*expect.Summary{}, false
	for _, p := range t.parts {
		model := t.file.modelFor(p, offline)
		report, err := t.replay(p, model, 0, 0)
		if err != nil {
			return false, err
		}
		if model.missing > 0 {
			stale = append(stale, fmt.Sprintf("session %s: %s", p.Session, model.whyMissing))
		}
		for i := range report.Summary.Expectations {
			summary := &report.Summary.Expectations[i]
			summaries[summary.Name] = append(summaries[summary.Name], summary)
			for _, problem := range p.problems(summary, report, model.missing > 0) {
				failed = true
				t.tb.Errorf("%s", problem)
			}
		}
	}
	for _, e := range t.List {
		for _, problem := range unknownTools(summaries[e.Name]) {
			failed = true
			t.tb.Errorf("inconclusive: %s: %s", e.Name, problem)
		}
		if e.Never != "" && !slices.ContainsFunc(summaries[e.Name], func(s *expect.Summary) bool { return s.Recorded > 0 }) {
			t.tb.Logf("replaytest: %s: no recording breaks it. If one should, check the condition, and that no value which it reads is masked", e.Name)
		}
	}
	if more := len(stale) - maxNamed; more > 0 {
		stale = append(stale[:maxNamed], fmt.Sprint("and ", more, " more"))
	}
	if len(stale) > 0 {
		t.tb.Errorf("stale: %s lacks answers for today's agent.\n\t%s\nTo ask the model for them, in at most %d calls, run this in the test's folder "+
			"with the agent's real model and key, and commit the file:\n\t%s", t.File, printableLines(strings.Join(stale, "\n\t")), t.MaxCalls, t.refreshCommand())
		return false, nil
	}
	neverHeld := func(e expect.Expectation) bool {
		return !slices.ContainsFunc(summaries[e.Name], func(s *expect.Summary) bool { return s.Held > 0 })
	}
	if unjudged := slices.IndexFunc(t.List, neverHeld); unjudged >= 0 && !failed {
		t.tb.Errorf("inconclusive: %s: no session has anything to judge it on", t.List[unjudged].Name)
	} else if !failed {
		t.tb.Logf("replaytest: the expectations hold, on the answers in %s", t.File)
	}
	return true, nil
}

// unknownTools words each tool that an expectation names, and that the agent of no part has. It takes the
// expectation's summary in each part.
func unknownTools(parts []*expect.Summary) (texts []string) {
	var all expect.Summary
	for _, part := range parts {
		judge.Add(&all, judge.Verdict{Result: expect.Result{Status: expect.Held}, UnknownTools: part.UnknownTools})
	}
	for _, tool := range all.UnknownTools {
		text := fmt.Sprintf("today's agent has no tool %.100q", tool.Name)
		if tool.Nearest != "" {
			text += fmt.Sprintf("; the nearest is %q", tool.Nearest)
		}
		texts = append(texts, text)
	}
	return texts
}

// printableLines keeps a model's text from steering a terminal, in a message that has lines of its own.
func printableLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return r
		}
		return printable(r)
	}, text)
}
