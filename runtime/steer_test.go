package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestAPauseLandsAtTheNextSafePoint(t *testing.T) {
	r := newRig(t, allowAll, together(call("slow", "{}"), call("pay", "{}")), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do))
	asked, goOn := r.pausing(1)
	rt, outsider := r.open(), must(runtime.Operate(r.log))
	answer := r.sendInBackground(rt, "go")
	<-asked
	check(outsider.Pause(t.Context(), "s", runtime.Because("Lunch.")))
	equal(t, "status while the model replies", r.state().Status(), projector.StatusRunning)
	goOn <- struct{}{}
	equal(t, "status, reason and phase", fmt.Sprint(must(answer()).Status, " ", must(answer()).Detail, " ", folded(r.state()).Phase()), "paused Lunch. replied")

	check(outsider.Resume(t.Context(), "s")) // which alone wakes the runtime
	<-started
	check(rt.Pause(t.Context(), "s"))
	letThrough()
	equal(t, "status", r.wait(rt).Status, projector.StatusPaused)
	rt = r.restart(rt)
	equal(t, "status after a message", r.send(rt).Status, projector.StatusPaused)
	r.expectRan("slow")
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectResults("ok", "ok")
}

func TestCancelGivesEveryCallAnOutcome(t *testing.T) {
	r := newRig(t, allowAll, together(call("pay", "{}"), call("slow", "{}"), call("look", "{}")), say("again"))
	started := make(chan struct{})
	r.add(r.tool("slow", func(ctx context.Context, _ runtime.Call) error {
		close(started)
		<-ctx.Done()
		return nil // too late to count
	}))
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	<-started
	check(must(runtime.Operate(r.log)).Cancel(t.Context(), "s"))
	equal(t, "reason", must(answer()).StopReason, eventlog.StopCancelled)
	check(rt.Resume(t.Context(), "s"))
	equal(t, "reason after a resume", r.wait(rt).StopReason, eventlog.StopCancelled)
	equal(t, "answer", r.send(rt).Text, "again")
	r.expectResults("ok", "unknown", "not_run")
	r.expectRan("pay", "slow")
	equal(t, "results in the log", len(recorded[*eventlog.ToolReturned](r)), 2)
}

func TestCancelEndsAModelCallAndCountsIt(t *testing.T) {
	r, asked := newRig(t, allowAll), make(chan struct{})
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, _ runtime.Request) (runtime.Reply, error) {
		close(asked)
		<-ctx.Done()
		return runtime.Reply{}, ctx.Err()
	})
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	<-asked
	check(rt.Cancel(t.Context(), "s"))
	equal(t, "result", must(answer()), runtime.Result{Status: projector.StatusStopped, StopReason: eventlog.StopCancelled, Spend: projector.Spend{Interrupted: 1}})
}

func TestRequestsWaitInTheLogForADriver(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("heard"))
	rt, outsider := r.open(), must(runtime.Operate(r.log))
	held := r.send(rt).Pending[0].Call
	check(rt.Close())
	check(errors.Join(outsider.Approve(t.Context(), "s", held), outsider.Post(t.Context(), "s", "before"), outsider.Cancel(t.Context(), "s")))
	equal(t, "reason with no driver", r.state().Summary().StopReason, eventlog.StopCancelled)
	check(outsider.Post(t.Context(), "s", "after"))
	r.open()
	r.awaitCompletion()
	r.expectRan()
	equal(t, "history", r.history(), []string{"user: go", "user: before", "user: after", "assistant: heard"})
	expectError(t, outsider.Pause(t.Context(), "none"), eventlog.ErrNotFound)
}

func TestAnAmendedBudgetLetsASessionGoOn(t *testing.T) {
	pay := call("pay", "{}")
	r := newRig(t, allowAll+"\nbudget: {turns: 1}", pay, pay, say("done"))
	rt := r.open()
	equal(t, "reason", r.send(rt).StopReason, eventlog.StopTurns)
	if err := rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget.turnz", "9"))}); err == nil {
		t.Error("a bad edit was taken")
	}
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget.turns", "9")), must(policy.Set("default", "deny"))}))
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectResults("ok", "not_run")
	own := replay.Backtest("s", eventlog.Events(r.log.Read(t.Context(), "s", 0)), replay.Edited())
	equal(t, "a backtest of its own policies", own.Verdict, replay.Unchanged)
}

func TestTheKillSwitchStopsEverySessionUntilItIsLifted(t *testing.T) {
	r := newRig(t, allowAll, together(call("slow", "{}"), call("pay", "{}")), say("done"))
	do, started, _ := gatedTool()
	r.add(r.tool("slow", do))
	rt, outsider := r.open(), must(runtime.Operate(r.log))
	answer := r.sendInBackground(rt, "go")
	<-started
	check(outsider.Kill(t.Context(), runtime.Because("Incident.")))
	equal(t, "a new session", must(rt.Send(t.Context(), "new", "go")).StopReason, eventlog.StopKilled)
	equal(t, "the running one", must(answer()).Detail, "Incident.")
	rt = r.restart(rt)
	check(rt.Resume(t.Context(), "s"))
	equal(t, "after a restart", r.wait(rt).StopReason, eventlog.StopKilled)

	check(outsider.LiftKill(t.Context()))
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectRan("slow")
}

func TestNothingStartsAfterAKillThatCameDuringItsCommit(t *testing.T) {
	r := newRig(t, allowAll, call("pay", "{}"))
	rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault {
		if n == 2 {
			check(must(runtime.Operate(r.log)).Kill(t.Context()))
		}
		return logtest.NoFault
	}})
	equal(t, "reason", r.send(rt).StopReason, eventlog.StopKilled)
	r.expectRan()
}

func TestAChangeOfAgentIsRecordedOnce(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", `{"n":1}`), say("one"), say("two"))
	rt := r.open()
	held := r.send(rt).Pending[0].Call
	type strictArgs struct {
		N      int    `json:"n"`
		Reason string `json:"reason"`
	}
	r.agent.Prompt = "New."
	r.agent.Tools = []runtime.Tool{runtime.Func("pay", "", func(context.Context, runtime.Call, strictArgs) (string, error) { return "paid", nil })}
	rt = r.restart(rt)
	check(rt.Approve(t.Context(), "s", held))
	r.wait(rt)
	r.send(r.restart(rt))
	r.expectResults("not_run: The call was not run: its arguments do not fit")
	request := r.state().Request()
	equal(t, "changes, prompt and stale messages", fmt.Sprint(len(recorded[*eventlog.AgentChanged](r)), request.Prompt, request.Stale), "1New.2")
}

func TestTheFirstRequestToADriverComesBeforeAnythingStarts(t *testing.T) {
	for _, request := range []func(*runtime.Operator, context.Context, string, ...runtime.RequestOption) error{(*runtime.Operator).Pause, (*runtime.Operator).Cancel} {
		r := newRig(t, "default: ask", call("pay", "{}"))
		r.options = []runtime.Option{runtime.OnDemand()}
		rt := r.open()
		check(must(runtime.Operate(r.log)).Approve(t.Context(), "s", r.send(rt).Pending[0].Call))
		check(request(rt.Operator, t.Context(), "s"))
		r.wait(rt)
		r.expectRan()
	}
}

func TestNothingStartsAfterACancelThatCameBetweenTwoTriesOfAnAppend(t *testing.T) {
	r := newRig(t, allowAll, call("pay", "{}"))
	rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault {
		if n == 3 {
			check(must(runtime.Operate(r.log)).Cancel(t.Context(), "s"))
		}
		return map[int]logtest.Fault{2: logtest.FailAfter}[n]
	}})
	equal(t, "reason", r.send(rt).StopReason, eventlog.StopCancelled)
	r.expectRan()
}

func TestALiftedSwitchKillsNothing(t *testing.T) {
	r := newRig(t, allowAll, say("done"))
	rt := r.open()
	for i := range 20 {
		check(errors.Join(rt.Kill(t.Context()), rt.LiftKill(t.Context())))
		equal(t, "answer", must(rt.Send(t.Context(), fmt.Sprint(i), "go")).Text, "done")
	}
}

func TestAWakeUpOutlastsALeaseThatIsHeldForAMoment(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	rt := r.open()
	held := r.send(rt).Pending[0].Call
	_, release, err := r.log.Lease(t.Context(), "s")
	check(errors.Join(err, rt.Approve(t.Context(), "s", held)))
	_, err = rt.Wait(t.Context(), "s")
	expectError(t, err, eventlog.ErrBusy)
	release()
	r.awaitCompletion()
}

func TestWaitsAndRerunsAreBacktested(t *testing.T) {
	r := newRig(t, "default: ask", call("send", "{}"), call("pay", "{}"))
	r.add(runtime.FromSchema("send", "", `{"type":"object"}`, func(ctx context.Context, c runtime.Call, _ json.RawMessage) (eventlog.Content, error) {
		return nil, lostConnection(ctx, c)
	}))
	var hours atomic.Int64
	r.options = []runtime.Option{runtime.WithClock(func() time.Time { return time.Unix(1.8e9+3600*hours.Load(), 0) })}
	rt := r.open()
	id := r.send(rt).Pending[0].Call
	check(rt.Approve(t.Context(), "s", id))
	r.wait(rt)
	check(rt.Resolve(t.Context(), "s", id, eventlog.OutcomeOK))
	r.wait(rt)
	hours.Add(48)
	check(rt.Cancel(t.Context(), "s"))
	for rules, want := range map[string]string{"": "", "approval: {timeout: 72h}": "", "approval: {timeout: 1h}": "wait lapse", "effects: {idempotent: send}": "doubt rerun"} {
		got := ""
		for _, finding := range r.backtest("default: ask\n" + rules).Findings {
			got += finding.Was + " " + finding.Now
		}
		equal(t, rules, got, want)
	}
}
