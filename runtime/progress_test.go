package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

func reports(args string) runtime.Reply { return call("report_progress", args) }

func (r *rig) eventAt(seq uint64) eventlog.Body { return recorded[eventlog.Body](r)[seq-1] }

func TestACheckConfirmsProgressAndIsItsProof(t *testing.T) {
	r := newRig(t, windowed("drop"))
	r.add(runtime.ProgressTool(func(_ context.Context, _ runtime.Call, fact string) error {
		return map[string]error{"All is read.": errors.New("page 3 is not")}[fact]
	}))
	w := r.working(30, each(300))
	w.except(map[int]runtime.Reply{
		2: reports(`{"done": "Page 1 is read.", "open_tasks": ["Read the rest."], "lesson": "The index is wrong."}`),
		3: reports(`{"done": "All is read.", "open_tasks": []}`),
		4: reports(`{"done": "` + strings.Repeat("x", 2000) + `"}`),
	})
	must(r.open().Send(t.Context(), "s", "Read.", runtime.Constraints("Tear nothing out.")))
	c := r.state().Checkpoint()
	equal(t, "checkpoint", fmt.Sprint(c.Goal, c.Constraints, len(c.Facts), len(c.Proposed), c.Open, c.Lessons, c.Counts.ToolCalls),
		"Read.[Tear nothing out.] 1 0 [Read the rest.] [The index is wrong.] 30")
	equal(t, "proof", r.eventAt(c.Facts[0].Proof).(*eventlog.ToolReturned).Content.Text(), "Confirmed.")
	r.holds(w.shown(4), "it is not confirmed", "page 3 is not")
	r.holds(w.shown(31), "Confirmed:\n- Page 1 is read.", "Open tasks:\n- Read the rest.", "The index is wrong.", "!All is read.")
}

func TestWithoutACheckOnlyAPersonConfirms(t *testing.T) {
	r := newRig(t, allowAll, together(reports(`{"done": "One."}`), reports(`{"done": "Two."}`), reports(`{"done": "Three."}`)), say("done"), say("sorry"))
	r.add(runtime.ProgressTool(nil))
	rt := r.open()
	r.send(rt)
	equal(t, "confirmed at first", len(r.state().Checkpoint().Facts), 0)
	for _, fact := range []int{1, 2, 1} {
		check(rt.Confirm(t.Context(), "s", fact, runtime.By("ana")))
	}
	check(rt.Refute(t.Context(), "s", 2, runtime.Because("It is flaky.")))
	expectError(t, rt.Confirm(t.Context(), "s", 2), eventlog.ErrInvalid)
	c := r.state().Checkpoint()
	equal(t, "confirmed, proposed, and by whom", fmt.Sprint(len(c.Facts), c.Facts[0].Text, c.Proposed[0].Text, r.eventAt(c.Facts[0].Proof).(*eventlog.FactJudged).By), "1One.Three.ana")
	equal(t, "turns meanwhile", r.wait(rt).Turns, 2)
	r.send(rt)
	r.holds(strings.Join(r.history(), "\n"), "does not hold: Two.\nIt is flaky.")
}

func TestWhatToCheckAgainIsBroughtUpAfterARestart(t *testing.T) {
	r := newRig(t, "default: ask")
	do, started, letThrough := gatedTool()
	r.add(runtime.ProgressTool(nil), r.tool("slow", do, runtime.Read))
	w := r.working(5, each(20))
	w.except(map[int]runtime.Reply{1: reports(`{"recheck": ["The server is up."]}`), 2: call("pay", "{}"), 3: call("slow", "{}")})
	var asked []string
	r.agent.CheckWorld = func(_ context.Context, task runtime.Task) error {
		asked = task.Recheck
		return nil
	}
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	<-started
	check(rt.Close())
	letThrough()
	r.wait(r.open())
	r.holds(w.shown(3), "!check these again")
	equal(t, "reminders", strings.Count(w.shown(6), "check these again:\n- The server is up."), 1)
	equal(t, "what the agent's check is given, and the permissions", fmt.Sprint(asked, r.state().Checkpoint().Grants[0].Tool), "[The server is up.]pay")
}

func TestARepeatedMessageGetsItsAnswerHoweverLongAgoThatWas(t *testing.T) {
	r := newRig(t, allowAll)
	r.live = true
	r.working(0, each(0)).turn = func(n int) runtime.Reply { return say(fmt.Sprint("answer ", n)) }
	rt := r.open()
	for _, n := range append(slices.Collect(upTo(100)), 1, 20, 100) {
		equal(t, "answer", must(rt.Send(t.Context(), "s", "go", runtime.Once(fmt.Sprint(n)))).Text, fmt.Sprint("answer ", n))
	}
	if kept := len(folded(r.state()).RunEnds()); kept >= 100 {
		t.Errorf("the state keeps %d answers", kept)
	}
}

func upTo(last int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := 1; n <= last && yield(n); n++ {
		}
	}
}
