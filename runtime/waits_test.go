package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const day = 24 * time.Hour

var orders = call("order", `{}`)

func suspends(context.Context, runtime.Call) error { return runtime.Suspend(3*day, "the warehouse") }

// ordering is a rig whose tool order suspends its calls. Its sessions must also backtest unchanged.
func ordering(t *testing.T, rules string, replies ...runtime.Reply) *rig {
	r := newRig(t, rules, replies...)
	r.add(r.tool("order", suspends))
	t.Cleanup(func() { expectExactReplay(t, r.log) })
	return r
}

func (r *rig) complete(o *runtime.Operator, call string, result any) error {
	return o.Complete(r.Context(), "s", call, result)
}

func reasonsOf(result runtime.Result) (reasons []projector.WaitReason) {
	for _, p := range result.Pending {
		reasons = append(reasons, p.Reason)
	}
	return reasons
}

func TestASuspendedCallOutlivesRestartsAndTheLossOfItsTool(t *testing.T) {
	r := ordering(t, "default: allow", orders, say("It has shipped."))
	rt := r.open()
	result := r.send(rt)
	waiting := result.Pending[0]
	equal(t, "the result", fmt.Sprint(result.Status, " ", waiting.Reason, " ", waiting.Message), "waiting completion the warehouse")
	equal(t, "the wait", waiting.Until.Sub(folded(r.state()).LatestTime().Time()), 3*day)
	_, release, err := r.log.Lease(t.Context(), "s")
	check(err)
	release()

	r.agent.Tools, r.agent.Prompt = r.agent.Tools[:2], "A new prompt."
	for range 3 {
		rt = r.restart(rt)
		check(rt.Resume(t.Context(), "s"))
		equal(t, "after a deploy", r.wait(rt).Pending, result.Pending)
	}
	check(r.complete(must(runtime.Operate(r.log)), waiting.Call, map[string]string{"tracking": "T<1>"}))
	r.awaitCompletion()
	r.expectResults(`ok: {"tracking":"T<1>"}`)
	r.expectRan("order")
}

func TestACallIsCompletedOnce(t *testing.T) {
	r := ordering(t, "default: allow", together(orders, call("pay", `{}`)), say("over"))
	rt := r.open()
	id := r.send(rt).Pending[0].Call
	expectError(t, r.complete(rt.Operator, strings.TrimSuffix(id, "1")+"2", "x"), runtime.ErrNotPending) // it has not started
	expectError(t, r.complete(rt.Operator, "call_0", "x"), runtime.ErrNotPending)
	expectError(t, r.complete(rt.Operator, id, func() {}), eventlog.ErrInvalid)
	expectError(t, r.complete(rt.Operator, id, eventlog.Content{{Result: &eventlog.ToolResult{}}}), eventlog.ErrInvalid)
	expectError(t, rt.Complete(t.Context(), "nobody", id, "x"), eventlog.ErrNotFound)
	expectError(t, rt.Approve(t.Context(), "s", id), runtime.ErrNotPending)
	r.expectRan("order")
	for range 2 {
		check(r.complete(rt.Operator, id, errors.New("out of stock")))
		r.wait(rt)
		expectError(t, r.complete(rt.Operator, id, "out of stock"), runtime.ErrNotPending)
		expectError(t, r.complete(rt.Operator, id, errors.New("lost")), runtime.ErrNotPending)
	}
	equal(t, "completions", len(recorded[*eventlog.CallCompleted](r)), 1)
	r.expectResults("error: out of stock", "ok: done")
}

func TestAtItsDeadlineAWriteIsUnknownAndALateCompletionIsKept(t *testing.T) {
	inFakeTime(t, "default: allow\nbudget: {time: 1m}", func(r *rig) {
		r.agent.Model = runtimetest.Script(together(call("ask", `{}`), orders), orders, say("over"))
		r.add(r.tool("ask", suspends, runtime.Read), r.tool("order", suspends))
		rt := r.open()
		r.send(rt)
		time.Sleep(6*day + time.Second)
		synctest.Wait()
		r.expectResults("error: No result came in time.", "unknown: The call started, but no result came in time. It is not known")
		repeat := r.wait(rt).Pending[0]
		equal(r.T, "a repeat", repeat.Reason, projector.WaitApproval)
		for range 2 {
			expectError(r.T, r.complete(rt.Operator, repeat.Repeats, "shipped"), runtime.ErrLate)
		}
		expectError(r.T, r.complete(rt.Operator, repeat.Repeats, "lost"), runtime.ErrNotPending)
		late := recorded[*eventlog.CallCompleted](r)
		equal(r.T, "what is kept", fmt.Sprint(len(late), late[0].Late, late[0].Content.Text()), "1 trueshipped")
		check(rt.Deny(r.Context(), "s", repeat.Call))
		equal(r.T, "the status, since waiting is not working", r.wait(rt).Status, projector.StatusCompleted)
		equal(r.T, "the model hears", strings.HasSuffix(r.history()[1], "whose outcome was unknown: it succeeded."), true)
	})
}

func TestADeadlineHoldsWhileNoRuntimeIsUp(t *testing.T) {
	r := ordering(t, "default: allow", orders, say("over"))
	rt := r.open()
	id := r.send(rt).Pending[0].Call
	check(rt.Close())
	later := must(runtime.Operate(r.log, runtime.WithClock(func() time.Time { return time.Now().Add(4 * day) })))
	expectError(t, r.complete(later, id, "shipped"), runtime.ErrLate)
	r.open()
	r.awaitCompletion()
	r.expectResults("unknown")
}

func TestACompletionThatComesBeforeTheSuspensionIsNotLost(t *testing.T) {
	for name, then := range map[string]error{
		"suspends": runtime.Suspend(day, ""), "returns": nil, "fails": errors.New("reset"), "cannot tell": runtime.ErrInDoubt,
	} {
		for _, own := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", through its own runtime: ", own), func(t *testing.T) {
				r := newRig(t, "default: allow", orders, say("over"))
				operator := must(runtime.Operate(r.log))
				r.add(r.tool("order", func(ctx context.Context, c runtime.Call) error {
					check(operator.Complete(ctx, c.Session, c.ID, "shipped"))
					return then
				}))
				rt := r.open()
				if own {
					operator = rt.Operator
				}
				equal(t, "the status", r.send(rt).Status, projector.StatusCompleted)
				r.expectResults("ok: shipped")
			})
		}
	}
}

// crashBeforeSuspension leaves the session as a process does that dies between a tool's start and its suspension.
func (r *rig) crashBeforeSuspension() (call string) {
	rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(n int) logtest.Fault { return map[int]logtest.Fault{3: logtest.CrashBefore}[n] }})
	if _, err := rt.Send(r.Context(), "s", "go"); err == nil {
		r.Fatal("it did not crash")
	}
	check(rt.Close())
	return recorded[*eventlog.CallStarted](r)[0].Call
}

func TestACompletionSettlesACallThatACrashLeftUnsuspended(t *testing.T) {
	for _, restartsFirst := range []bool{true, false} {
		r := ordering(t, "default: allow", orders, say("over"))
		id := r.crashBeforeSuspension()
		if restartsFirst {
			rt := r.open()
			equal(t, "the call", reasonsOf(r.wait(rt)), []projector.WaitReason{projector.WaitInDoubt})
			check(rt.Close())
		}
		check(r.complete(must(runtime.Operate(r.log)), id, "shipped"))
		r.open()
		r.awaitCompletion()
		r.expectResults("ok: shipped")
		r.expectRan("order")
	}
}

func TestAReconcileCheckCanSuspendACall(t *testing.T) {
	r := newRig(t, "default: allow", orders, say("over"))
	r.add(r.tool("order", suspends, runtime.Reconcile(func(ctx context.Context, c runtime.Call, _ anyArgs) (string, bool, error) {
		return "", false, suspends(ctx, c)
	})))
	id := r.crashBeforeSuspension()
	rt := r.open()
	equal(t, "the call", reasonsOf(r.wait(rt)), []projector.WaitReason{projector.WaitCompletion})
	check(r.complete(rt.Operator, id, "shipped"))
	r.wait(rt)
	r.expectResults("ok: shipped")
}

func TestAToolThatSuspendsItsCallDuringCloseIsNotInDoubt(t *testing.T) {
	r := newRig(t, "default: allow", orders)
	do, started, _ := gatedTool()
	r.add(r.tool("order", func(ctx context.Context, c runtime.Call) error { return errors.Join(do(ctx, c), suspends(ctx, c)) }))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	equal(t, "the call", reasonsOf(r.wait(r.restart(rt))), []projector.WaitReason{projector.WaitCompletion})
}

func TestConcurrentCallsWaitTogetherAndTheOthersAfterThem(t *testing.T) {
	const many = 12 // more than may run at once
	r := newRig(t, "default: allow", together(append(slices.Repeat([]runtime.Reply{orders}, many), call("pay", `{}`))...), say("over"))
	r.add(r.tool("order", suspends, runtime.Concurrent))
	rt := r.open()
	pending := r.send(rt).Pending
	equal(t, "waiting calls", len(pending), many)
	want := []string{"ok: done"}
	for i, p := range slices.Backward(pending) {
		equal(t, "payments", r.count("pay"), 0)
		check(r.complete(rt.Operator, p.Call, i))
		equal(t, "waiting calls", len(r.wait(rt).Pending), i)
		want = slices.Insert(want, 0, fmt.Sprint("ok: ", i))
	}
	equal(t, "results", r.results(), want)
}

func TestALaterCallIsJudgedAgainstTheCompletedResult(t *testing.T) {
	const rules = `
default: allow
rules: [{name: r, tool: pay, when: 'calls.exists(c, c.tool == "order" && !c.ok)', then: deny}]`
	for want, result := range map[string]any{"ok: done": "shipped", "not_run": errors.New("lost")} {
		r := newRig(t, rules, together(orders, call("pay", `{}`)), say("over"))
		r.agent.Tools = []runtime.Tool{r.tool("order", suspends, runtime.Concurrent), r.tool("pay", nil, runtime.Concurrent)}
		rt := r.open()
		id := r.send(rt).Pending[0].Call
		r.expectRan("order")
		check(r.complete(rt.Operator, id, result))
		r.wait(rt)
		r.expectResults("", want)
		expectExactReplay(t, r.log)
	}
}

func TestACompletionIsMaskedAndPassesTheAfterToolHook(t *testing.T) {
	const secret = "sk-0123456789abcdef"
	r := ordering(t, "default: allow", orders, say("over"))
	r.options = []runtime.Option{runtime.WithSecrets(secret)}
	r.agent.Hooks.AfterTool = func(_ context.Context, _ runtime.Call, result eventlog.ToolResult) (eventlog.Content, error) {
		return eventlog.Text("seen: " + result.Content.Text()), nil
	}
	rt := r.open()
	id := r.send(rt).Pending[0].Call
	for range 2 {
		check(r.complete(rt.Operator, id, "key "+secret))
	}
	r.wait(rt)
	r.expectResults("ok: seen: key " + eventlog.Masked)
}

func TestSteeringASessionWhoseCallWaits(t *testing.T) {
	begin := func(t *testing.T) (*rig, *runtime.Runtime, string) {
		r := ordering(t, "default: allow", orders, say("over"))
		rt := r.open()
		return r, rt, r.send(rt).Pending[0].Call
	}
	t.Run("cancel", func(t *testing.T) {
		r, rt, id := begin(t)
		check(rt.Cancel(t.Context(), "s"))
		expectError(t, r.complete(rt.Operator, id, "shipped"), runtime.ErrLate)
		equal(t, "the reason", r.wait(rt).StopReason, eventlog.StopCancelled)
		r.expectResults("unknown: The call started, but no result came before the session stopped.")
	})
	t.Run("pause, and then cancel", func(t *testing.T) {
		r, rt, id := begin(t)
		check(rt.Pause(t.Context(), "s"))
		check(r.complete(rt.Operator, id, "shipped"))
		result := r.wait(rt)
		equal(t, "while paused", fmt.Sprint(result.Status, len(result.Pending), result.Turns), "paused0 1")
		check(rt.Cancel(t.Context(), "s"))
		r.wait(rt)
		r.expectResults("ok: shipped")
	})
	t.Run("kill switch", func(t *testing.T) {
		r, rt, id := begin(t)
		check(rt.Kill(t.Context()))
		check(r.complete(rt.Operator, id, "shipped"))
		result := r.wait(rt)
		equal(t, "the end", fmt.Sprint(result.StopReason, result.Turns), "killed1")
		r.expectResults("ok: shipped")
	})
	t.Run("copy", func(t *testing.T) {
		r, _, id := begin(t)
		copied := r.on(logtest.Open(t))
		r.importInto(copied.log, "s")
		rt := copied.open()
		check(copied.complete(rt.Operator, id, "shipped"))
		equal(t, "the copy", copied.wait(rt).Status, projector.StatusPaused)
		check(rt.Resume(t.Context(), "s"))
		equal(t, "the copy", copied.wait(rt).Status, projector.StatusCompleted)
		r.expectRan("order")
	})
	t.Run("fork", func(t *testing.T) {
		r, rt, id := begin(t)
		expectError(t, rt.Fork(t.Context(), "s", 1, "early"), eventlog.ErrInvalid)
		check(r.complete(rt.Operator, id, "shipped"))
		r.wait(rt)
		check(rt.Fork(t.Context(), "s", 1, "fork"))
		equal(t, "the fork", must(rt.Wait(t.Context(), "fork")).Text, "over")
		expectError(t, rt.Complete(t.Context(), "fork", id, "lost"), runtime.ErrNotPending)
	})
}

func TestAChildsWaitingCallIsCompletedThroughEitherSession(t *testing.T) {
	r, helper := family(t, "default: allow", orders, orders, orders)
	helper.Tools = append(helper.Tools, r.tool("order", suspends))
	rt := r.open()
	first := r.send(rt).Pending[0]
	equal(t, "the call", fmt.Sprint(first.Reason, " ", first.Session), "completion "+r.child().Session())
	expectError(t, r.complete(rt.Operator, folded(r.state()).Batch()[0].ID, "x"), runtime.ErrNotPending)
	rt = r.restart(rt)
	check(r.complete(rt.Operator, first.Call, "one"))
	check(rt.Complete(t.Context(), first.Session, r.wait(rt).Pending[0].Call, "two"))
	third := r.wait(rt).Pending[0]
	check(rt.Cancel(t.Context(), "s"))
	r.wait(rt)
	expectError(t, r.complete(rt.Operator, third.Call, "three"), runtime.ErrLate)
	check(r.complete(rt.Operator, first.Call, "one"))
	r.expectTree("stopped cancelled")
}
