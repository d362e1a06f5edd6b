package runtime_test

import (
	"regexp"
	"testing"

	"github.com/agentlog/agentlog/runtime"
)

func TestASlowerAnswerIsToldWhoAnsweredAndWhatBecameOfTheCall(t *testing.T) {
	r := newRig(t, "default: ask", together(call("pay", `{"n":1}`), call("pay", `{"n":2}`), call("pay", `{"n":2}`)), say("done"))
	rt, ctx := r.open(), t.Context()
	held := r.send(rt).Pending
	kim, lee := runtime.By("kim"), runtime.By("lee")
	refused := func(err error, pattern string) {
		t.Helper()
		if expectError(t, err, runtime.ErrNotPending); err != nil && !regexp.MustCompile(pattern).MatchString(err.Error()) {
			t.Errorf("%q does not match %q", err, pattern)
		}
	}
	for range 2 { // The same person may send the same answer again.
		check(rt.Deny(ctx, "s", held[1].Call, kim, runtime.Because("Too much.")))
	}
	refused(rt.Deny(ctx, "s", held[1].Call, lee, runtime.Because("Wrong account.")),
		`kim denied this call at \d.* \("Too much."\), and it was not run\. Your denial was not recorded`)
	refused(rt.Deny(ctx, "s", held[1].Call, kim, runtime.Because("Wrong account.")), `Too much`)

	check(rt.Approve(ctx, "s", held[2].Call, kim))
	refused(rt.Deny(ctx, "s", held[2].Call, lee), `kim approved this call at .*, and it has not started yet\.`)
	check(rt.Approve(ctx, "s", held[0].Call, kim))
	equal(t, "answer", r.wait(rt).Text, "done")
	refused(rt.Approve(ctx, "s", held[2].Call, lee), `kim approved this call at .*, and it has run\. Your approval was not recorded`)
	refused(rt.Deny(ctx, "s", "call_0"), `no such call`)
}

func TestAnApprovalUnderTheKillSwitchLeavesTheCallWaiting(t *testing.T) {
	r := newRig(t, "default: ask", call("pay", "{}"), say("done"))
	rt, ctx := r.open(), t.Context()
	held := r.send(rt).Pending
	check(rt.Kill(ctx))
	for _, operator := range []*runtime.Operator{rt.Operator, must(runtime.Operate(r.log))} {
		expectError(t, operator.Approve(ctx, "s", held[0].Call), runtime.ErrKilled)
	}
	check(rt.LiftKill(ctx))
	equal(t, "pending", r.wait(rt).Pending, held)
	check(rt.Approve(ctx, "s", held[0].Call))
	equal(t, "answer", r.wait(rt).Text, "done")
	r.expectRan("pay")
}
