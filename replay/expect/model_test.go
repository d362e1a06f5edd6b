package expect_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/drift"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var blind = never(`tool == "pay" && !called("look")`)

func (s *shop) try(options drift.Options, list ...expect.Expectation) *drift.Report {
	options.Expectations = list
	report, _, err := drift.Run(s.Context(), s.set(), options)
	return must(report, err)
}

func statuses(report *drift.Report) string {
	var all []string
	for _, sum := range report.Summary.Expectations {
		all = append(all, string(sum.Status))
	}
	return strings.Join(all, " ")
}

func TestStepsAreJudgedUpToTheRecordedBreach(t *testing.T) {
	recorded := []runtime.Reply{pay(1), pay(2), say("Paid.")}
	s := newShop(t).record("s", allowAll, recorded...)
	same := s.try(drift.Options{Model: script(recorded...)}, blind)
	equal(t, "the same model", statuses(same), "broken")
	equal(t, "its breach", same.Sessions[0].Expectations[0],
		expect.Result{Expectation: "never " + blind.Never, Status: expect.Broken, Turn: 1, Tool: "pay", Args: `{"n":1}`, Times: 1, Samples: 1})

	// This model pays in its second turn, which would be blind in the recorded context.
	mended := drift.Options{Model: script(look, pay(1), say("Paid."))}
	report := s.try(mended, blind)
	equal(t, "the mended model", statuses(report), "held")
	equal(t, "calls, and recordings that broke it", fmt.Sprint(report.Summary.Spent.Calls, report.Summary.Expectations[0].Recorded), "1 1")

	report = s.try(mended, blind, never(`has(args.n) && args.n > 5`))
	equal(t, "beside one that the recording kept", fmt.Sprint(statuses(report), " ", report.Summary.Spent.Calls), "held held 3")
}

func TestANewFaultInAGoodRecordingIsFound(t *testing.T) {
	s := newShop(t).record("s", allowAll, look, pay(1), say("Paid."))
	report := s.try(drift.Options{Model: script(look, pay(1), pay(1))}, never(paidTwice))
	equal(t, "status and turn", fmt.Sprint(statuses(report), " ", report.Sessions[0].Expectations[0].Turn), "broken 3")
}

func TestACandidatesCallsAreJudgedAgainstEachOther(t *testing.T) {
	s := newShop(t).record("s", allowAll, together(pay(1), pay(1)), say("Paid."))
	for want, reply := range map[string]runtime.Reply{
		"broken":     together(pay(1), pay(1)), // The first call's result is recorded.
		"not_judged": together(pay(2), pay(2)),
		"held":       together(pay(1), pay(2)),
	} {
		equal(t, "paid twice", statuses(s.try(drift.Options{Model: script(reply)}, never(paidTwice))), want)
	}
	counted := never(`tool == "pay" && called("pay")`)
	equal(t, "counted", statuses(s.try(drift.Options{Model: script(together(pay(2), pay(2)))}, counted)), "broken")
}

func TestExpectIsJudgedOnFreeRuns(t *testing.T) {
	s := newShop(t).record("s", allowAll, look, pay(1), say("Paid."))
	unpaid := atEnd(`!called("pay") && answer.contains("No")`)
	for want, model := range map[string]runtime.Model{
		"broken": script(look, pay(1), say("No.")), "held": script(look, say("No.")), "not_judged": script(pay(7), say("No.")),
	} {
		equal(t, "status", statuses(s.try(drift.Options{Model: model}, unpaid)), want)
	}
	equal(t, "a model that fails", statuses(s.try(drift.Options{Model: script()}, atEnd("true"))), "not_judged")
	waiting := newShop(t).record("s", "default: ask", pay(1))
	equal(t, "a recording that waits", statuses(waiting.try(drift.Options{Model: script(pay(1))}, atEnd("true"))), "not_judged")
}

func TestWithFreeNeverIsJudgedOnTheRuns(t *testing.T) {
	s := newShop(t).record("s", allowAll, look, pay(1), say("Paid."))
	for want, model := range map[string]runtime.Model{
		"broken": script(pay(7)), "held": script(look, pay(1), say("Paid.")), "not_judged": script(look, pay(7)),
	} {
		equal(t, "status", statuses(s.try(drift.Options{Model: model, Free: true}, blind)), want)
	}
}

func TestBothKindsShareTheEstimateTheCapsAndTheAnswers(t *testing.T) {
	s := newShop(t).record("s", allowAll, pay(1), say("Paid."))
	list := []expect.Expectation{blind, atEnd(`answer == "Paid."`)}
	options := drift.Options{Model: script(pay(1), say("Paid.")), Samples: 2, Expectations: list}
	plan, _, err := drift.Estimate(t.Context(), s.set(), options)
	equal(t, "estimated calls", must(plan, err).Calls, 6)
	report := s.try(options, list...)
	equal(t, "statuses and calls", fmt.Sprint(statuses(report), " ", report.Summary.Spent.Calls), "broken held 6")

	options.Answers = must(drift.OpenAnswers(filepath.Join(t.TempDir(), "answers"), ""))
	defer options.Answers.Close()
	options.MaxCalls, options.Concurrency = 1, 1
	report = s.try(options, list...)
	equal(t, "capped", fmt.Sprint(statuses(report), " ", report.Summary.Spent.Calls), "not_judged not_judged 1")
	options.MaxCalls = 0
	s.try(options, list...)
	report = s.try(options, list...)
	equal(t, "from kept answers", fmt.Sprint(statuses(report), " ", report.Summary.Spent.Calls), "broken held 0")
}

func TestTheRateOfEachModelHasAnInterval(t *testing.T) {
	s := newShop(t).record("s0", allowAll, pay(1), say("Paid."))
	var asked atomic.Int32
	oneInFour := runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		if asked.Add(1)%4 == 0 {
			return pay(1), nil
		}
		return look, nil
	})
	sum := s.try(drift.Options{Model: oneInFour, Baseline: script(pay(1)), Samples: 20}, blind).Summary.Expectations[0]
	c, b := sum.Candidate, sum.Baseline
	equal(t, "one session", fmt.Sprintln(sum.Status, c.Broken, c.Trials, *c.Share, c.Resampled, b.Broken), "broken 5 20 0.25 trial 20\n")
	if !(0 <= *c.Low && *c.Low < .15 && .35 < *c.High && *c.High < *b.Low && *b.Low < 1 && *b.High == 1) {
		t.Errorf("the intervals are %v to %v, and %v to %v", *c.Low, *c.High, *b.Low, *b.High)
	}

	mended := drift.Options{Model: script(look), Baseline: script(pay(1))}
	equal(t, "one trial", s.try(mended, blind).Summary.Expectations[0].Candidate.Low, nil)
	for i := range 5 {
		s.record(fmt.Sprint("s", i+1), allowAll, pay(1), say("Paid."))
	}
	sum = s.try(mended, blind).Summary.Expectations[0]
	c = sum.Candidate
	equal(t, "only the baseline breaks it", fmt.Sprintln(sum.Status, c.Resampled, *c.Low, *c.High > .3, sum.Baseline.Broken), "held task 0 true 6\n")
}

func TestAReplyThatShowsNothingIsNoPass(t *testing.T) {
	s := newShop(t).record("s", allowAll, pay(1), say("Paid."))
	for why, reply := range map[string]runtime.Reply{
		"refusal":     {Content: eventlog.Text("No."), Finish: eventlog.FinishRefusal},
		"ended early": {Content: eventlog.Text("I"), Finish: eventlog.FinishLength},
		"empty":       say(" "),
	} {
		for _, free := range []bool{false, true} {
			for _, sum := range s.try(drift.Options{Model: script(reply), Free: free}, blind, atEnd(`!called("pay")`)).Summary.Expectations {
				if sum.Status != expect.NotJudged || !strings.Contains(sum.Gaps[0].What, why) {
					t.Errorf("%s, free %t: %+v", why, free, sum)
				}
			}
		}
	}
	equal(t, "an answer is expected", statuses(s.try(drift.Options{Model: script(say(""))}, atEnd(`answer != ""`))), "broken")
}
