package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

var delegates = call("helper", `{"task":"Help, yes"}`)

// family is a rig whose agent hands a task to a helper, and then answers. The helper has the rig's tools, and mail.
func family(t *testing.T, rules string, helperDoes ...runtime.Reply) (*rig, *runtime.Agent) {
	r := newRig(t, rules, delegates, say("over"))
	helper := &runtime.Agent{Name: "helper", Model: runtimetest.Script(helperDoes...), Tools: append([]runtime.Tool{r.tool("mail", nil)}, r.agent.Tools...)}
	r.add(runtime.Child("helper", "", helper, runtime.Concurrent))
	return r, helper
}

func (r *rig) tree() []projector.Summary {
	return must(projector.Descendants(r.Context(), r.log, "s", folded(r.state()).Children()))
}

func (r *rig) child() *projector.State {
	return must(projector.Load(r.Context(), r.log, folded(r.state()).Children()[0]))
}

func (r *rig) expectTree(want ...string) {
	r.Helper()
	var got []string
	for _, sum := range r.tree() {
		got = append(got, strings.TrimSpace(fmt.Sprint(sum.Status, " ", sum.StopReason)))
	}
	equal(r.T, "the descendants", got, want)
}

func TestAChildIsASessionOfItsOwnLinkedBothWays(t *testing.T) {
	r, _ := family(t, "default: allow", runtimetest.Using(10, 5, call("pay", "{}")), runtimetest.Using(20, 5, say("paid")))
	result := must(r.open().Send(t.Context(), "s", "go", runtime.Labels(map[string]string{"customer": "7", "outcome": "passed"})))
	equal(t, "the answer", result.Text, "over")
	r.expectResults("ok: paid")
	child, started := r.child(), recorded[*eventlog.CallStarted](r)[0]
	equal(t, "the links", []string{started.Child, child.Started().Parent, folded(child).HandedOver().From, folded(child).HandedOver().Call}, []string{child.Session(), "s", "s", started.Call})
	equal(t, "its goal", child.Goal(), "Help, yes")
	equal(t, "its labels", child.Labels(), map[string]string{"customer": "7"})
	charged := folded(r.state()).Charged()
	equal(t, "the charge", []int{charged.Turns, charged.ToolCalls, charged.Children, int(charged.Usage[0].Total())}, []int{4, 2, 1, 40})
	expectError(t, r.open().Operator.Post(t.Context(), child.Session(), "more"), runtime.ErrEnded)
	_, err := r.open().Send(t.Context(), child.Session(), "more")
	expectError(t, err, runtime.ErrNotOurs)
}

// Case 2.
func TestAChildThatHasSentMailAndWaitsIsApprovedAfterARestart(t *testing.T) {
	r, _ := family(t, "{default: ask, rules: [{name: m, tool: mail, then: allow}]}", call("mail", "{}"), call("pay", "{}"), say("paid"))
	rt := r.open()
	before := r.send(rt)
	rt = r.restart(rt)
	after := r.wait(rt)
	equal(t, "what waits", after.Pending, before.Pending)
	equal(t, "the request", fmt.Sprint(after.Status, len(after.Pending), after.Pending[0].Tool, after.Pending[0].Session), fmt.Sprint(projector.StatusWaiting, 1, "pay", r.child().Session()))
	for range 2 {
		check(rt.Approve(t.Context(), "s", after.Pending[0].Call))
		equal(t, "the answer", r.wait(rt).Text, "over")
	}
	expectError(t, rt.Deny(t.Context(), "s", after.Pending[0].Call), runtime.ErrNotPending)
	r.expectRan("mail", "pay")
	equal(t, "requests for approval", folded(r.child()).Tally().Ever, map[string]int{"default": 1})
}

func TestAnAnswerGivenToAGrandchildWakesTheTree(t *testing.T) {
	r, helper := family(t, "default: ask", call("deeper", `{"task":"t"}`), say("relayed"))
	helper.Tools = append(helper.Tools, runtime.Child("deeper", "", &runtime.Agent{Name: "deep", Model: runtimetest.Script(call("pay", "{}"), say("paid")), Tools: helper.Tools}))
	waits := r.send(r.open()).Pending[0]
	equal(t, "who waits", waits.Session, r.tree()[1].Session)
	check(must(runtime.Operate(r.log)).Approve(t.Context(), waits.Session, waits.Call))
	r.awaitCompletion()
	r.expectRan("pay")
	equal(t, "turns in all", folded(r.state()).Charged().Turns, 6)
}

func TestAnApprovalForTheSessionHoldsForLaterChildrenUntilItIsRevoked(t *testing.T) {
	r, _ := family(t, "default: ask", call("pay", "{}"), say("paid"))
	r.agent.Model = runtimetest.Script(delegates, delegates, say("over"), delegates, say("over"))
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	equal(t, "the status", r.wait(rt).Status, projector.StatusCompleted)
	check(rt.Amend(t.Context(), "s", nil, runtime.Revoking()))
	equal(t, "the status", r.send(rt).Status, projector.StatusWaiting)
	r.expectRan("pay", "pay")
}

func TestAChildsRequestForApprovalLapses(t *testing.T) {
	r, helper := family(t, "{default: ask, approval: {timeout: 20ms}}", call("pay", "{}"), say("unpaid"))
	helper.Policy = policy.MustParse("default: ask")
	r.send(r.open())
	r.awaitCompletion()
	r.expectRan()
}

func TestAChildIsPausedAndResumedWithItsParent(t *testing.T) {
	r, helper := family(t, "default: allow", call("slow", "{}"), call("pay", "{}"), say("paid"))
	slow, started, letThrough := gatedTool()
	helper.Tools = append(helper.Tools, r.tool("slow", slow))
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	<-started
	check(must(runtime.Operate(r.log)).Pause(t.Context(), "s"))
	letThrough()
	equal(t, "the status", must(answer()).Status, projector.StatusPaused)
	r.expectTree("paused")
	r.expectRan("slow")
	rt = r.restart(rt)
	check(rt.Resume(t.Context(), "s"))
	equal(t, "the answer", r.wait(rt).Text, "over")
	r.expectRan("slow", "pay")
}

func TestAChildThatPausesPausesItsParent(t *testing.T) {
	look := call("look", "{}")
	r, helper := family(t, "default: allow", look, look, look, say("seen"))
	helper.Policy = policy.MustParse("{default: allow, drift: {repeat: {count: 3, then: [pause]}}}")
	rt := r.open()
	if result := r.send(rt); result.Status != projector.StatusPaused || !strings.Contains(result.Detail, r.child().Session()) {
		t.Errorf("got %+v", result)
	}
	rt = r.restart(rt)
	equal(t, "after a restart", r.wait(rt).Status, projector.StatusPaused)
	check(rt.Resume(t.Context(), r.child().Session()))
	equal(t, "the answer", r.wait(rt).Text, "over")
}

func TestARunningChildIsCancelledWithItsParent(t *testing.T) {
	r, helper := family(t, "default: allow", call("slow", "{}"), call("pay", "{}"))
	slow, started, _ := gatedTool()
	helper.Tools = append(helper.Tools, r.tool("slow", slow))
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	<-started
	check(rt.Cancel(t.Context(), "s"))
	equal(t, "the reason", must(answer()).StopReason, eventlog.StopCancelled)
	r.wait(rt)
	r.expectTree("stopped cancelled")
	r.expectRan("slow")
	equal(t, "the turns, with the child's", folded(r.state()).Charged().Turns, 2)
}

func TestAWaitingChildIsCancelledWithItsParent(t *testing.T) {
	r, _ := family(t, "default: ask", call("pay", "{}"))
	rt := r.open()
	waits := r.send(rt).Pending[0]
	check(rt.Close())
	operator := must(runtime.Operate(r.log))
	check(operator.Cancel(t.Context(), "s"))
	r.expectTree("stopped cancelled")
	expectError(t, operator.Approve(t.Context(), "s", waits.Call), runtime.ErrNotPending)
	r.wait(r.open())
	equal(t, "its open calls", len(folded(r.child()).Batch()), 0)
	r.expectRan()
}

func TestCancellingAChildLetsItsParentGoOn(t *testing.T) {
	r, _ := family(t, "default: ask", call("pay", "{}"))
	rt := r.open()
	check(rt.Cancel(t.Context(), r.send(rt).Pending[0].Session))
	equal(t, "the answer", r.wait(rt).Text, "over")
	r.expectResults("error: The child stopped short (cancelled)")
}

// The request is appended behind the parent's driver, which has yet to hear of it when the child's hook returns.
func TestNothingStartsInAChildAfterItsParentsCancelIsAcknowledged(t *testing.T) {
	r, helper := family(t, "default: allow", call("pay", "{}"))
	helper.Hooks.BeforeTool = func(ctx context.Context, _ runtime.Call) error {
		_, err := eventlog.Append(ctx, r.log, "s", must(r.log.Head(ctx, "s")), eventlog.Event{Body: &eventlog.StopRequested{Reason: eventlog.StopCancelled}})
		return err
	}
	rt := r.open()
	r.send(rt)
	r.wait(rt)
	r.expectTree("stopped cancelled")
	r.expectRan()
}

func TestWhatOnlyAPersonCanMendEndsTheParentToo(t *testing.T) {
	r, helper := family(t, "default: allow")
	helper.Model = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultAuth, Err: errors.New("bad key")}
	})
	if result := r.send(r.open()); result.StopReason != eventlog.StopModelAuth || !strings.HasSuffix(result.Detail, "bad key") {
		t.Errorf("got %+v", result)
	}
}

func TestAThreadGoesOnWithOneChild(t *testing.T) {
	type args struct {
		Topic string `json:"topic"`
	}
	on := func(topic string) runtime.Reply { return call("ask", `{"topic":"`+topic+`"}`) }
	r := newRig(t, "default: allow", on("a"), on("b"), on("a"), on(""), say("over"))
	brief := func(_ context.Context, _ runtime.Call, a args) (runtime.Brief, error) {
		return runtime.Brief{Text: a.Topic}, nil
	}
	r.add(runtime.ChildFunc("ask", "", &runtime.Agent{Name: "expert", Model: runtimetest.Script(say("first"), say("second"))}, brief, runtime.Thread("topic")))
	r.send(r.open())
	r.expectResults("ok: first", "ok: first", "ok: second", "not_run: The call was not run: the child cannot be given its work")
	equal(t, "turns in all", folded(r.state()).Charged().Turns, 8)
}

func TestAParentGivesUpItsPlaceToItsChildren(t *testing.T) {
	r, _ := family(t, "{default: allow, system: {sessions: 1, tool_calls: 1, model_calls: 1}}", call("pay", "{}"), say("paid"))
	r.agent.Model = runtimetest.Script(together(delegates, delegates), say("over"))
	equal(t, "the answer", r.send(r.open()).Text, "over")
	r.expectRan("pay", "pay")
}

func TestATreeSurvivesACrashAtEveryAppend(t *testing.T) {
	for n, crashed := 2, true; crashed; n++ {
		r, _ := family(t, "default: allow", call("mail", "{}"), say("sent"))
		rt := r.openOn(&logtest.Faulty{Log: r.log, Plan: func(at int) logtest.Fault {
			return map[int]logtest.Fault{2 * at: logtest.CrashBefore, 2*at + 1: logtest.CrashAfter}[n]
		}})
		_, err := rt.Send(t.Context(), "s", "go", runtime.Once("m"))
		crashed = err != nil
		rt = r.restart(rt)
		result := must(rt.Send(t.Context(), "s", "go", runtime.Once("m")))
		for _, p := range result.Pending {
			check(rt.Resolve(t.Context(), "s", p.Call, eventlog.OutcomeUnknown))
		}
		if result := r.wait(rt); result.Text != "over" || r.count("mail") > 1 || len(r.tree()) != 1 {
			t.Errorf("crash at append %d: %d mails, %d children, and %+v", n/2, r.count("mail"), len(r.tree()), result)
		}
	}
}

// releasing is a log that calls released when a child's driver lets go.
type releasing struct {
	eventlog.Log
	released func()
}

func (l releasing) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	held, release, err := l.Log.Lease(ctx, session)
	return held, func() {
		if release(); strings.HasPrefix(session, "helper") {
			l.released()
		}
	}, err
}

func TestAParentPausesWithAChildThatPausedAsTheRuntimeDrained(t *testing.T) {
	r, _ := family(t, "{default: allow, drift: {repeat: {count: 2, then: [pause]}}}", call("look", "{}"), call("look", "{}"))
	var rt *runtime.Runtime
	rt = r.openOn(releasing{r.log, func() {
		go rt.Drain(t.Context()) //nolint:errcheck // the sender is told when it has drained
		for err := error(nil); !errors.Is(err, runtime.ErrClosed); {
			_, err = rt.Wait(t.Context(), "other")
		}
	}})
	_, err := rt.Send(t.Context(), "s", "go")
	expectError(t, err, runtime.ErrClosed)
	equal(t, "status", r.wait(r.restart(rt)).Status, projector.StatusPaused)
}
