package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// calling has the model make one call in each turn, written as "tool n", and then answer. The tool fail always does.
func (r *rig) calling(calls ...string) *worker {
	r.add(r.tool("poll", nil, runtime.Read), r.tool("fail", func(context.Context, runtime.Call) error { return errors.New("no") }, runtime.Read))
	w := r.working(0, each(20))
	w.turn = func(n int) (reply runtime.Reply) {
		if n > len(calls) {
			return say("done")
		}
		for one := range strings.SplitSeq(calls[n-1], "+") {
			tool, number, _ := strings.Cut(one+" 0", " ")
			reply = together(reply, call(tool, `{"n":`+strings.Fields(number)[0]+`}`))
		}
		return reply
	}
	return w
}

func times(n int, calls ...string) []string { return slices.Repeat(calls, n) }

func TestExemptPollsGoOnAndATightLoopIsWarnedAndThenStopped(t *testing.T) {
	exempting := must(policy.MustParse(policy.Shipped()).With(must(policy.Set("drift.exempt", "poll")), policy.Without("budget")))
	r := newRig(t, exempting.String())
	now := time.Now()
	r.options = []runtime.Option{runtime.WithClock(func() time.Time { return now.Add(time.Duration(r.count("poll")) * time.Minute) })}
	w := r.calling(append(times(10, "poll"), times(1500, "look")...)...)
	equal(t, "reason", r.send(r.open()).StopReason, eventlog.StopDrift)
	equal(t, "corrections", r.corrections(), []string{"13 repeat remind", "14 repeat block", "15 repeat stop"})
	equal(t, "polls and looks", fmt.Sprint(r.count("poll"), r.count("look")), "10 3")
	r.holds(w.shown(14), "its result has not changed", "The goal: go")
}

func TestTheHeuristicsFindTheirPatternsAndNoOthers(t *testing.T) {
	const cycle, failures, stall = "cycle: {count: 2, longest: 3, then: remind}", "failures: {count: 3, then: [remind, stop]}", "stall: {turns: 3, then: [remind, stop]}"
	for _, c := range []struct {
		control string
		calls   []string
		want    string
	}{
		{cycle, times(2, "look 1", "look 2"), "[4 cycle remind]"},
		{cycle, times(2, "look 1", "look 2", "pay"), "[6 cycle remind]"},
		{cycle, times(2, "look 1+look 2"), "[2 cycle remind]"},
		{cycle, times(2, "look 1", "look 2", "look 3", "pay"), "[]"},
		{cycle, times(6, "look"), "[]"},
		{cycle, times(3, "look", "poll"), "[]"},
		{"cycle: {count: 3, then: remind}", times(4, "look", "clock"), "[]"},
		{failures, times(7, "fail"), "[3 failures remind 6 failures stop]"},
		{failures, []string{"fail 1", "nothing", "poll", "fail 2"}, "[4 failures remind]"},
		{failures, times(3, "fail", "fail", "look"), "[]"},
		{stall, []string{"look 1", "look 2", "look 3", "look 4", "look 5", "look 6", "look 7"}, "[4 stall remind 7 stall stop]"},
		{stall, []string{"pay 1", "pay 2", "pay 3", "pay 4", "pay 1", "pay 2", "pay 3"}, "[7 stall remind]"},
		{stall, times(3, "look", "look", "clock"), "[]"},
		{stall, times(9, "poll"), "[]"},
	} {
		r := newRig(t, allowAll+"\ndrift: {exempt: poll, "+c.control+"}")
		ticks := 0
		r.add(runtime.Func("clock", "", func(context.Context, runtime.Call, anyArgs) (int, error) { ticks++; return ticks, nil }, runtime.Read))
		r.calling(c.calls...)
		r.send(r.open())
		equal(t, fmt.Sprint(c.control, c.calls), fmt.Sprint(r.corrections()), c.want)
	}
}

func TestEachCorrectionAtACallAndBeforeATurn(t *testing.T) {
	for then, shown := range map[string][]string{
		"remind":   {"The goal: Read.", "It is met when:\n- All is read.", "page 1 lorem"},
		"replan":   {"Write a new plan", "Confirmed:\n- Page 1 is read.", "The goal: Read."},
		"block":    {"Try another way"},
		"rollback": {"rolled back", "page 1 lorem", "!page 3 lorem", "!\nfail {", `turn 4: pay {"n":9} (ok)`},
		"compact":  {"Some pages were read.", "!page 1 lorem", "Confirmed:\n- Page 1 is read."},
		"reset":    {"Read some pages.", "!page 1 lorem", "!\nfail {", "Confirmed:\n- Page 1 is read.", "Lessons:\n- Skip the index.", `turn 4: pay {"n":9}`},
		"pause":    {"page 1 lorem"},
	} {
		for control, found := range map[string]string{"repeat: {count: 3": "its result has not changed", "failures: {count: 3": "3 calls failed"} {
			r := newRig(t, allowAll+"\ndrift: {"+control+", then: "+then+"}}")
			r.add(runtime.ProgressTool(func(context.Context, runtime.Call, string) error { return nil }))
			w := r.calling("page 1", "", "page 3", "pay 9", "fail", "fail", "fail")
			w.except(map[int]runtime.Reply{2: call("report_progress", `{"done": "Page 1 is read."}`)})
			rt := r.open()
			result := must(rt.Send(t.Context(), "s", "Go.", runtime.Goal("Read.", "All is read.")))
			if then == "pause" {
				equal(t, "status", fmt.Sprint(result.Status, " ", result.Turns), "paused 7")
				r.holds(result.Detail, found)
				rt = r.restart(rt)
				check(rt.Resume(t.Context(), "s"))
				result = r.wait(rt)
			}
			runs := map[bool]int{true: 3, false: 2}[then == "remind" || strings.HasPrefix(control, "failures")]
			equal(t, control+" "+then, fmt.Sprint(result.Text, result.Turns, r.count("fail"), len(r.corrections())), fmt.Sprint("done", 8, runs, 1))
			r.holds(w.shown(8), append(shown, found)...)
		}
	}
}

func TestABlockBeforeATurnLetsOnlyNewReadsRun(t *testing.T) {
	r := newRig(t, allowAll+"\ndrift: {failures: {count: 2, then: block}}")
	r.calling("fail 1", "fail 2", "fail 1+pay+look", "pay")
	r.send(r.open())
	r.expectRan("fail", "fail", "look", "pay")
}

func TestARollbackKeepsTheSpendAndTheUsersWords(t *testing.T) {
	r := newRig(t, allowAll+"\ndrift: {repeat: {count: 2, then: rollback}}")
	w := r.calling("page 1", "", "pay", "pay")
	w.except(map[int]runtime.Reply{2: say("Shall I pay?")})
	usual := w.turn
	w.turn = func(n int) runtime.Reply { return runtimetest.Using(100, 10, usual(n)) }
	rt := r.open()
	r.send(rt)
	result := must(rt.Send(t.Context(), "s", "Yes, once."))
	equal(t, "tokens, turns and payments", fmt.Sprint(result.Spend.Usage.Total(), result.Turns, r.count("pay")), "550 5 1")
	r.holds(w.shown(5), "page 1 lorem", "Yes, once.", `turn 3: pay {"n":0} (ok)`, "!turn 4")
}

func TestAReviewJudgesTheWorkAgainstTheGoal(t *testing.T) {
	r := newRig(t, allowAll+"\ndrift: {review: {every: 2, then: [replan, stop]}}")
	w := r.working(20, each(20))
	verdicts := []string{`{"on_track": true}`, "Hard to say.", `Well. {"on_track": false, "reason": "It reads the wrong book."}`, `{"on_track": false}`}
	var asked []runtime.Request
	r.agent.Reviewer = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		asked = append(asked, request)
		return say(verdicts[len(asked)-1]), nil
	})
	result := must(r.open().Send(t.Context(), "s", "Read the red book."))
	equal(t, "reason and corrections", fmt.Sprint(result.StopReason, r.corrections()), "drift[6 review replan 8 review stop]")
	equal(t, "auxiliary calls of the agent's model, failed reviews and model calls",
		fmt.Sprint(len(w.auxCalls()), len(recorded[*eventlog.AuxCallFailed](r)), r.state().Counts().ModelCalls), "0 1 12")
	r.holds(textOf(asked[0]), "The goal: Read the red book.", `page {"n":2}`)
	r.holds(w.shown(7), "It reads the wrong book.")
	equal(t, "other actions", described(r.backtest(allowAll+"\ndrift: {review: {every: 2, then: pause}}").Findings),
		[]string{"7 drift.review replan>pause exact", "9 drift.review stop>pause shadow"})
}

func TestScopeCanBeAmendedWhileACallWaits(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	rt := r.open()
	equal(t, "status", r.send(rt).Status, projector.StatusWaiting)
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("drift.scope", "{tools: look, then: block}"))}))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectResults("not_run: The tool pay is outside the scope of this task. You may use these tools: look.")
}

func TestARollbackKeepsTheSummaryOfWhatCameBeforeTheUsersMessage(t *testing.T) {
	r := newRig(t, windowed("summarize")+"\ndrift: {repeat: {count: 2, then: rollback}}")
	w := r.working(16, each(300))
	w.except(map[int]runtime.Reply{2: say("A or B?"), 15: call("look", "{}"), 16: call("look", "{}")})
	rt := r.open()
	r.send(rt)
	must(rt.Send(t.Context(), "s", "The second."))
	r.holds(w.shown(17), "The second.", "Some pages were read.", "That call, look {}, was not run this time.", "!page 14")
}
