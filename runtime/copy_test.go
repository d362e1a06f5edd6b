package runtime_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/replay/upkeep"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// on returns a rig with the same agent and another log. The tools still note their runs in r.
func (r *rig) on(log eventlog.Log) *rig {
	r.Cleanup(func() { expectExactReplay(r.T, log) })
	return &rig{T: r.T, log: log, agent: r.agent, adapters: r.adapters}
}

func expectExactReplay(t *testing.T, log eventlog.Log) {
	ctx := context.Background()
	for stream, err := range log.Sessions(ctx) {
		if id := must(stream, err).Session; !strings.HasPrefix(id, eventlog.SystemPrefix) {
			if result := replay.Exact(id, eventlog.Events(log.Read(ctx, id, 0))); result.Verdict == replay.Changed {
				t.Errorf("session %s does not replay exactly: %+v", id, result)
			}
			if result := replay.Backtest(id, eventlog.Events(log.Read(ctx, id, 0)), replay.Edited()); result.Verdict == replay.Changed {
				t.Errorf("the policies of session %s would change it: %+v", id, result)
			}
		}
	}
}

func openAt(t *testing.T, path string) *eventlog.File {
	log := must(eventlog.Open(path))
	t.Cleanup(func() { check(log.Close()) })
	return log
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "log.db") }

func (r *rig) importInto(log eventlog.Log, sessions ...string) transcript.Change {
	var done transcript.Imported
	for _, session := range sessions {
		done = must(transcript.Import(r.Context(), log, session, r.log.Read(r.Context(), session, 0)))
	}
	return done.Change
}

// eachCopy runs a test for each way to copy the session s and its children.
func eachCopy(t *testing.T, test func(t *testing.T, copyOf func(*rig) *rig)) {
	t.Run("backup", func(t *testing.T) {
		test(t, func(r *rig) *rig {
			path := newPath(t)
			must(upkeep.Backup(t.Context(), r.log.(eventlog.Upkeep), path))
			return r.on(openAt(t, path))
		})
	})
	t.Run("import", func(t *testing.T) {
		test(t, func(r *rig) *rig {
			log := openAt(t, newPath(t))
			r.importInto(log, append([]string{"s"}, folded(r.state()).Children()...)...)
			return r.on(log)
		})
	})
}

// approveUndriven leaves s with a call that is approved and has not started.
func (r *rig) approveUndriven(options ...runtime.RequestOption) {
	rt := r.open()
	held := r.send(rt).Pending[0]
	check(rt.Close())
	check(must(runtime.Operate(r.log)).Approve(r.Context(), "s", held.Call, options...))
}

func (r *rig) resume(rt *runtime.Runtime) runtime.Result {
	check(rt.Resume(r.Context(), "s"))
	return r.wait(rt)
}

func (r *rig) expectPausedAsCopy(rt *runtime.Runtime) {
	r.Helper()
	result := r.wait(rt)
	listed := must(projector.Summarize(r.Context(), r.log, eventlog.Stream{Session: "s", Head: r.state().Head()}))
	equal(r.T, "the copy", []string{string(result.Status), string(listed.Status), result.Detail}, []string{"paused", "paused", fold.CopiedSession})
}

func TestACopyIsPausedAndHasNoApprovals(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, asksToPay, call("pay", "{}"), call("pay", `{"n":2}`), say("done"))
		r.approveUndriven(runtime.ForSession())
		c := copyOf(r)
		rt := c.open()
		c.expectPausedAsCopy(rt)
		equal(t, "its head", c.state().Head(), r.state().Head())

		held := c.expectHeld(c.resume(rt), "pay", "rules.payments")
		equal(t, "the reason", held.Message, fold.CopiedCall)
		r.expectRan()
		check(rt.Approve(t.Context(), "s", held.Call))
		rt = c.restart(rt)
		equal(t, "the reason for a call that is new", c.expectHeld(c.wait(rt), "pay", "rules.payments").Message, "")
	})
}

func TestApprovingACallOfACopyDoesNotResumeIt(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
		r.approveUndriven()
		c := copyOf(r)
		rt := c.open()
		check(rt.Approve(t.Context(), "s", folded(c.state()).Batch()[0].ID))
		check(rt.Post(t.Context(), "s", "hurry"))
		c.expectPausedAsCopy(rt)
		r.expectRan()
		c.resume(rt)
		r.expectRan("pay")
	})
}

func TestNoOpenWriteOfACopyRunsUnaskedWhateverThePolicy(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, allowAll, together(call("sync", "{}"), call("look", "{}"), call("pay", "{}")), say("done"))
		gate, started, letThrough := gatedTool()
		r.add(r.tool("sync", gate, runtime.Idempotent))
		answer := r.sendInBackground(r.open(), "go")
		<-started
		c := copyOf(r)
		letThrough()
		must(answer())

		rt := c.open()
		c.expectPausedAsCopy(rt)
		doubt := c.resume(rt).Pending[0]
		equal(t, "what became of the call that had started", doubt.Reason, projector.WaitInDoubt)
		check(rt.Resolve(t.Context(), "s", doubt.Call, eventlog.OutcomeOK))
		c.expectHeld(c.wait(rt), "pay", fold.ControlCopy)
		r.expectRan("sync", "look", "pay", "look")
	})
}

func TestAReplyThatWasACandidateInACopyIsHeldToo(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, allowAll, call("pay", "{}"), say("done"))
		model := r.agent.Model
		r.beforeReply(func(runtime.Request) { check(must(runtime.Operate(r.log)).Pause(t.Context(), "s")) })
		r.send(r.open())
		equal(t, "the phase", folded(r.state()).Phase(), fold.PhaseReplied)
		r.agent.Model = model
		c := copyOf(r)
		c.expectHeld(c.resume(c.open()), "pay", fold.ControlCopy)
		r.expectRan()
	})
}

func TestAReadThatWasUnderWayInACopyPassesThePolicyHere(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, allowAll, call("peek", "{}"), say("done"))
		gate, started, letThrough := gatedTool()
		r.add(r.tool("peek", gate, runtime.Read))
		answer := r.sendInBackground(r.open(), "go")
		<-started
		c := copyOf(r)
		letThrough()
		must(answer())
		c.agent.Policy = policy.MustParse("{default: allow, rules: [{name: no, tool: peek, then: deny}]}")
		equal(t, "the answer", c.resume(c.open()).Text, "done")
		r.expectRan("peek")
	})
}

func TestAFinishedCopyTakesAMessageWithOnlyItsRestrictions(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r := newRig(t, asksToPay, call("pay", "{}"), say("one"), call("pay", `{"n":2}`), say("two"))
		r.approveUndriven(runtime.ForSession())
		rt := r.open()
		r.wait(rt)
		r.amendKey(rt, "rules.payments.then", "allow")
		r.amendKey(rt, "rules.no-look", "{tool: look, then: deny}")
		c := copyOf(r)
		rt = c.open()
		equal(t, "its status", c.wait(rt).Status, projector.StatusCompleted)

		const restricted = "{default: allow, rules: [{name: payments, tool: pay, then: ask}, {name: no-look, tool: look, then: deny}]}"
		check(rt.Fork(t.Context(), "s", 2, "fork"))
		equal(t, "the policy of a fork", must(projector.Load(t.Context(), c.log, "fork")).Policy(), policy.MustParse(asksToPay).String())
		c.expectHeld(must(rt.Send(t.Context(), "fork", "again")), "pay", "rules.payments")
		c.expectHeld(c.send(rt), "pay", "rules.payments")
		c.expectPolicy(restricted)
		r.expectRan("pay")
	})
}

func TestTheChildOfACopyHasNoApprovalsEither(t *testing.T) {
	eachCopy(t, func(t *testing.T, copyOf func(*rig) *rig) {
		r, _ := family(t, asksToPay, call("pay", "{}"), call("pay", `{"n":2}`), say("paid"))
		r.approveUndriven(runtime.ForSession())
		c := copyOf(r)
		rt := c.open()
		c.expectPausedAsCopy(rt)
		held := c.resume(rt).Pending[0]
		r.expectRan()
		equal(t, "who waits", held.Session, c.child().Session())

		c = copyOf(r) // where the child's call is approved before anything has been appended to its parent
		rt = c.open()
		check(rt.Approve(t.Context(), "s", held.Call))
		c.expectPausedAsCopy(rt)
		equal(t, "what waits next", c.resume(rt).Pending[0].Args, `{"n":2}`)
		r.expectRan("pay")
	})
}

func TestASessionThatStartsInARestoredLogIsNoCopy(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	path := newPath(t)
	must(upkeep.Backup(t.Context(), r.log.(eventlog.Upkeep), path))
	c := r.on(openAt(t, path))
	c.approveUndriven()
	equal(t, "the answer", c.wait(c.open()).Text, "done")
}

// eager has a runtime look at a session right after each append, as a watcher at its quickest would.
type eager struct {
	eventlog.Log
	look func()
}

func (e eager) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	defer e.look()
	return e.Log.Append(ctx, session, after, records)
}

func TestARunningServiceLeavesAnImportAloneSoThatItCanGrow(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	c := r.on(openAt(t, newPath(t)))
	service := c.open()
	watched := eager{c.log, func() { _, _ = service.Wait(t.Context(), "s") }} // at first there is no such session
	r.approveUndriven()
	equal(t, "the first import", r.importInto(watched, "s"), transcript.Added)
	equal(t, "the second", r.importInto(watched, "s"), transcript.Present)
	c.expectPausedAsCopy(service)
	r.expectRan()

	r.wait(r.open())
	equal(t, "a longer one", r.importInto(watched, "s"), transcript.Extended)
	equal(t, "the answer", c.wait(service).Text, "done")
	equal(t, "its head", c.state().Head(), r.state().Head())
	r.expectRan("pay")
}

func TestAnApprovalFromElsewhereDoesNotCountWhenASessionComesBack(t *testing.T) {
	r := newRig(t, asksToPay, call("pay", "{}"), say("done"))
	service := r.open()
	held := r.send(service).Pending[0]
	away := r.on(openAt(t, newPath(t)))
	r.importInto(away.log, "s")
	operator := must(runtime.Operate(away.log))
	check(operator.Approve(t.Context(), "s", held.Call))
	check(operator.Resume(t.Context(), "s"))
	equal(t, "the import", away.importInto(r.log, "s"), transcript.Extended)
	r.expectPausedAsCopy(service)
	r.expectHeld(r.resume(service), "pay", "rules.payments")
	r.expectRan()
}
