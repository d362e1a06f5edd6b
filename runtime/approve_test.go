package runtime_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

func TestApprovals(t *testing.T) {
	r := newRig(t, "default: ask", together(call("look", "{}"), call("pay", `{"n":1}`), call("pay", `{"n":2}`), call("look", "{}")), say("done"))
	rt := r.open()
	waiting := must(rt.Send(t.Context(), "s", "go"))
	equal(t, "status", waiting.Status, projector.StatusWaiting)
	r.expectRan("look") // the last call may depend on the held ones, so it keeps its place
	first, second := waiting.Pending[0].Call, waiting.Pending[1].Call

	check(rt.Deny(t.Context(), "s", second, runtime.By("kim"), runtime.Because("Too much.")))
	check(rt.Close())
	rt = r.open()
	check(rt.Deny(t.Context(), "s", second))
	for _, id := range []string{second, "no such call"} {
		if err := rt.Approve(t.Context(), "s", id); !errors.Is(err, runtime.ErrNotPending) {
			t.Errorf("approve %s: got %v", id, err)
		}
	}
	check(rt.Approve(t.Context(), "s", first))
	equal(t, "answer", must(rt.Wait(t.Context(), "s")).Text, "done")
	check(rt.Approve(t.Context(), "s", first))
	r.expectRan("look", "pay", "look")
	r.expectResults("ok: done", "ok: done", "refused: The call was not run: a person refused it. Too much.", "ok: done")
}

func TestEachAnswerBindsToOneCallAndItsArguments(t *testing.T) {
	r := newRig(t, "default: ask\nrules: [{name: cap, when: args.n > 100, then: deny}]",
		together(call("amount", `{"n":1}`), call("amount", `{"n":2}`), call("amount", `{"n":3}`), call("amount", `{"n":4}`)), say("done"))
	r.add(runtime.Func("amount", "", func(_ context.Context, _ runtime.Call, a anyArgs) (int, error) { return a.N, nil }))
	rt := r.open()
	held := r.send(rt).Pending
	if err := rt.Approve(t.Context(), "s", held[2].Call, runtime.WithArgs(`{"n":"all"}`)); err == nil {
		t.Error("an edit that does not fit the schema was taken")
	}
	check(rt.Approve(t.Context(), "s", held[2].Call, runtime.WithArgs(`{"n":30}`), runtime.By("kim")))
	rt = r.restart(rt)
	expectError(t, rt.Approve(t.Context(), "s", held[2].Call), runtime.ErrNotPending)
	check(rt.Approve(t.Context(), "s", held[3].Call, runtime.WithArgs(`{"n":400}`)))
	check(rt.Deny(t.Context(), "s", held[1].Call))
	check(rt.Close())
	forOther := &eventlog.ApprovalGiven{Call: held[0].Call, Digest: eventlog.ToolCall{Tool: "amount", Args: `{"n":9}`}.Digest(), Granted: true}
	must(eventlog.Append(t.Context(), r.log, "s", r.state().Head(), eventlog.Event{Body: forOther}))
	rt = r.open()
	equal(t, "still pending", r.wait(rt).Pending, held[:1])
	check(rt.Approve(t.Context(), "s", held[0].Call))
	r.wait(rt)
	r.expectResults("ok: 1", "refused", "ok: 30\nA person changed this call's arguments to: {\"n\":30}", "not_run: The call was not run: the policy")
	equal(t, "calls counted", r.state().Counts().ToolCalls, 2)
}

func TestAFreeCallBesideAHeldOneRunsOnce(t *testing.T) {
	r := newRig(t, "default: ask", together(call("held", "{}"), call("free", "{}")), say("done"))
	r.add(r.tool("held", nil, runtime.Concurrent), r.tool("free", nil, runtime.Read, runtime.Concurrent))
	rt := r.open()
	held := r.send(rt).Pending
	r.expectRan("free")
	rt = r.restart(rt)
	check(rt.Deny(t.Context(), "s", held[0].Call))
	r.wait(rt)
	r.expectRan("free")
	r.expectResults("refused", "ok")
}

func TestRoundsOfDenialWithEveryAnswerSentTwice(t *testing.T) {
	pay := call("pay", "{}")
	r := newRig(t, "default: ask", pay, pay, pay, pay, pay, say("done"))
	rt := r.open()
	var asked []string
	for result := r.send(rt); len(result.Pending) > 0; result = r.wait(rt) {
		id := result.Pending[0].Call
		asked = append(asked, id)
		check(rt.Deny(t.Context(), "s", id, runtime.Because("Less.")))
		r.wait(rt)
		head := r.state().Head()
		check(rt.Deny(t.Context(), "s", id, runtime.Because("Less.")))
		expectError(t, rt.Approve(t.Context(), "s", id), runtime.ErrNotPending)
		equal(t, "head", r.state().Head(), head)
	}
	equal(t, "requests and answers", []int{len(slices.Compact(asked)), len(recorded[*eventlog.ApprovalGiven](r))}, []int{5, 5})
	r.expectRan()
}

func TestAnApprovalForTheSessionCoversOnlyItsLike(t *testing.T) {
	r := newRig(t, "default: ask\nrules: [{name: large, when: args.n > 5, then: ask}]",
		together(call("pay", `{"n":1}`), call("pay", `{"n":6}`)), together(call("pay", `{"n":7}`), call("pay", `{"n":2}`), call("pay", `{}`)), say("done"))
	rt := r.open()
	held := r.send(rt).Pending
	check(rt.Approve(t.Context(), "s", held[1].Call, runtime.ForSession()))
	check(rt.Approve(t.Context(), "s", held[0].Call))
	r.wait(rt)
	var args []string
	for _, p := range r.wait(r.restart(rt)).Pending {
		args = append(args, p.Args)
	}
	equal(t, "held: by another control, and by a condition that fails", args, []string{`{"n":2}`, `{}`})
	r.expectRan("pay", "pay", "pay")
}

func TestARequestForApprovalLapses(t *testing.T) {
	r := newRig(t, "default: ask\napproval: {timeout: 20ms}", call("pay", "{}"), say("done"))
	r.options = append(r.options, runtime.WithClock(func() time.Time { return time.Unix(1.8e9, 0) }))
	rt := r.open()
	r.send(rt)
	r.awaitCompletion()
	r.expectResults("not_run: The call was not run: nobody approved it in time.")
}

func TestARequestThatLapsedWhileNothingRanCannotBeApproved(t *testing.T) {
	r := newRig(t, "default: ask\napproval: {timeout: 1h}", call("pay", "{}"), say("done"))
	rt := r.open()
	held := r.send(rt).Pending[0]
	check(rt.Close())
	r.options = append(r.options, runtime.WithClock(func() time.Time { return held.Until }))
	outsider := must(runtime.Operate(r.log, r.options...))
	check(outsider.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget.turns", "9"))}))
	expectError(t, outsider.Approve(t.Context(), "s", held.Call), runtime.ErrNotPending)
	r.open()
	r.awaitCompletion()
	r.expectRan()
}

func TestAnEditWaitsForTheResourceThatItMovesTo(t *testing.T) {
	r := newRig(t, allowAll+"\nrules: [{name: one, when: args.n == 1, then: ask}]", together(call("set", `{"n":1}`), call("set", `{"n":2}`)), say("done"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("set", do, runtime.ConcurrentBy("n")))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Approve(t.Context(), "s", r.state().Pending()[0].Call, runtime.WithArgs(`{"n":2}`)))
	equal(t, "the edited call", folded(r.state()).Batch()[0].Stage, fold.StageAllowed)
	letThrough()
	equal(t, "answer", r.wait(rt).Text, "done")
}

func TestNoApprovalCoversALaterConditionThatFails(t *testing.T) {
	r := newRig(t, allowAll+"\nrules: [{name: cap, when: args.n > 100, then: deny}]", call("pay", "{}"), call("pay", "{}"))
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	equal(t, "status", r.wait(rt).Status, projector.StatusWaiting)
	r.expectRan("pay")
}

func TestAChangeOfPolicyOrToolJudgesUnstartedCallsAgain(t *testing.T) {
	r := newRig(t, "default: ask\nbudget: {tool_calls: 4}", together(call("pay", `{"n":1}`), call("pay", `{"n":2}`), call("pay", `{"n":3}`), call("look", `{"n":4}`)), say("done"))
	rt, outsider := r.open(), must(runtime.Operate(r.log))
	held := r.send(rt).Pending
	check(rt.Close())
	check(outsider.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("rules.no-twos", "{when: args.n == 2, then: deny}"))}))
	check(errors.Join(outsider.Approve(t.Context(), "s", held[1].Call), outsider.Approve(t.Context(), "s", held[2].Call, runtime.ForSession())))
	check(outsider.Amend(t.Context(), "s", nil, runtime.Revoking()))
	rt = r.open()
	equal(t, "held after the revocation", len(r.wait(rt).Pending), 2)
	r.agent.Tools[0] = r.tool("look", nil) // no longer a read
	rt = r.restart(rt)
	check(rt.Approve(t.Context(), "s", held[2].Call, runtime.ForSession()))
	equal(t, "still held", r.wait(rt).Pending[0].Tool, "look")
	r.expectRan("pay", "pay")
}
