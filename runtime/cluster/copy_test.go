package cluster_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// approveUndriven leaves the session s with a payment that is approved and has not started, and closes the runtime.
func (r *rig) approveUndriven(rt *runtime.Runtime, operator *runtime.Operator) {
	held := r.expect(rt.Send(r.ctx, "s", "Pay."))(projector.StatusWaiting, 0).Pending[0]
	must(0, rt.Close())
	must(0, operator.Approve(r.ctx, "s", held.Call))
}

func (r *rig) expectToGoOnOnlyWhenToldTo(rt *runtime.Runtime) {
	r.until("the workers to have looked at it", func() bool { return r.count("select count(*) from @.sessions where id = 's' and due is null") == 1 })
	r.expect(rt.Wait(r.ctx, "s"))(projector.StatusPaused, 0)
	must(0, r.Resume(r.ctx, "s"))
	held := r.expect(rt.Wait(r.ctx, "s"))(projector.StatusWaiting, 0).Pending[0]
	must(0, r.Approve(r.ctx, "s", held.Call))
	r.expect(rt.Wait(r.ctx, "s"))(projector.StatusCompleted, 1)
}

func TestWorkersLeaveAnImportedSessionPaused(t *testing.T) {
	r := newRig(t, "default: ask", script.Script(pay, script.Say("Paid.")))
	elsewhere := logtest.Open(t)
	r.approveUndriven(must(runtime.Open(r.ctx, elsewhere, r.agent)), must(runtime.Operate(elsewhere)))
	w := r.worker(2)
	must(transcript.Import(r.ctx, r.log, "s", elsewhere.Read(r.ctx, "s", 0)))
	r.expectToGoOnOnlyWhenToldTo(w.Runtime)
}

func TestWorkersNoticeTablesThatWereRestored(t *testing.T) {
	r := newRig(t, "default: ask", script.Script(pay, script.Say("Paid.")))
	log := must(postgres.Open(r.ctx, r.url))
	r.approveUndriven(must(runtime.Open(r.ctx, log, r.agent)), must(runtime.Operate(log)))
	must(0, log.Close())
	const restore = `create table @.restored (like @.log including all); insert into @.restored select * from @.log;
		drop table @.log; alter table @.restored rename to log`
	pool, schema := r.log.Database()
	must(pool.Exec(r.ctx, strings.ReplaceAll(restore, "@", schema)))
	r.worker(2)
	r.expectToGoOnOnlyWhenToldTo(r.worker(2).Runtime)
}

func TestTheWorkersOfADeployJudgeByItsPolicy(t *testing.T) {
	r := newRig(t, "default: allow", script.Script(script.Say("Hello."), pay, script.Say("Paid.")))
	old := r.worker(2)
	r.expect(old.Send(r.ctx, "s", "Hello."))(projector.StatusCompleted, 0)
	must(0, old.Drain(r.ctx))
	r.agent.Policy = policy.MustParse("default: ask")
	r.expect(r.worker(2).Send(r.ctx, "s", "Pay."))(projector.StatusWaiting, 0)
}
