package cluster_test

import (
	"context"
	"testing"
	"time"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestASuspendedCallHoldsNoWorkerAndAnotherFinishesIt(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(pay, script.Say("Paid.")))
	r.during = func(context.Context) error { return runtime.Suspend(72*time.Hour, "the bank") }
	first := r.worker(1)
	calls := map[string]string{}
	for _, session := range []string{"a", "b", "c"} { // more than the worker has room for
		calls[session] = r.expect(first.Send(r.ctx, session, "Pay."))(projector.StatusWaiting, 0).Pending[0].Call
	}
	must(0, first.Close())
	second := r.worker(1)
	for session, call := range calls {
		must(0, r.Complete(r.ctx, session, call, "paid"))
		r.expect(second.Wait(r.ctx, session))(projector.StatusCompleted, 0)
	}
}
