package runtime_test

import (
	"context"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const payTwice = `{name: twice, tool: pay, when: 'count("pay") >= 2', then: deny}`

// meeting is a tool whose calls all return together, once there are so many.
func (r *rig) meeting(callers int) runtime.Tool {
	var all sync.WaitGroup
	all.Add(callers)
	return r.tool("meet", func(context.Context, runtime.Call) error { all.Done(); all.Wait(); return nil })
}

func (r *rig) backtestTree(rules string) (changed int) {
	for _, sum := range r.tree() {
		if r.backtestOf(sum.Session, rules).Verdict == replay.Changed {
			changed++
		}
	}
	return changed
}

func TestChildrenThatWorkAtOnceCountEachOthersCalls(t *testing.T) {
	for own, want := range map[string]int{allowingBut(payTwice): 2, "default: allow": 6} {
		r, helper := family(t, own, call("meet", "{}"), call("pay", "{}"), call("look", "{}"), say("done"))
		helper.Tools = append(helper.Tools, r.meeting(6))
		r.agent.Model = runtimetest.Script(inOneReply(6, delegates), say("over"))
		equal(t, "the answer", r.send(r.open()).Text, "over")
		equal(t, "the payments", r.count("pay"), want)
		equal(t, "the children that a backtest would stop", r.backtestTree(allowingBut(payTwice)), want-2)
	}
}

func TestCousinsCountEachOthersCalls(t *testing.T) {
	r, helper := family(t, allowingBut(payTwice), inOneReply(2, call("clerk", `{"task":"Pay."}`)), say("done"))
	clerk := &runtime.Agent{Name: "clerk", Model: runtimetest.Script(call("meet", "{}"), call("pay", "{}"), say("done")), Tools: append(helper.Tools, r.meeting(4))}
	helper.Tools = []runtime.Tool{runtime.Child("clerk", "", clerk, runtime.Concurrent)}
	r.agent.Model = runtimetest.Script(inOneReply(2, delegates), call("pay", "{}"), say("over"))
	equal(t, "the answer", r.send(r.open()).Text, "over")
	equal(t, "the payments", r.count("pay"), 2)
}

func TestAChildCountsTheCallsOfItsParentsReplyButNotItsOwnCall(t *testing.T) {
	r, _ := family(t, allowingBut(payTwice, `{name: alone, tool: mail, when: 'called("helper")', then: deny}`),
		together(call("mail", "{}"), inOneReply(2, call("pay", "{}"))), say("done"))
	r.agent.Model = runtimetest.Script(together(call("pay", "{}"), delegates), say("over"))
	r.send(r.open())
	r.expectRan("pay", "mail", "pay")
}

func TestAParentCountsWhatItsWorkingChildHasStarted(t *testing.T) {
	r, helper := family(t, allowingBut(`{name: either, tool: send, when: 'called("slow")', then: deny}`, askToSend), call("slow", "{}"), say("done"))
	do, started, letThrough := gatedTool()
	helper.Tools = append(helper.Tools, r.tool("slow", do))
	r.add(r.tool("send", nil, runtime.Concurrent))
	r.agent.Model = runtimetest.Script(together(delegates, sends), say("over"))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Approve(t.Context(), "s", idgen.Call("s", 1, 2)))
	letThrough()
	r.wait(rt)
	r.expectResults("ok", notAllowed)
}

func TestAParentsCallWaitsIfItsChildsCouldForbidIt(t *testing.T) {
	const looksFirst = `{name: look-first, tool: send, when: '!calls.exists(c, c.tool == "look" && c.ok)', then: deny}`
	for childDoes, want := range map[string]int{"look": 0, "send": 1} {
		r, helper := family(t, allowingBut(looksFirst, sendOnce), call(childDoes, `{"n":1}`), say("done"))
		helper.Tools = append(helper.Tools, r.tool("send", nil))
		r.add(r.tool("send", nil))
		r.agent.Model = runtimetest.Script(call("look", "{}"), delegates, sends, say("over"))
		rt := r.open()
		result := r.send(rt)
		if childDoes == "send" {
			check(rt.Approve(t.Context(), "s", result.Pending[0].Call))
			result = r.wait(rt)
		}
		equal(t, "the calls that wait after a child's "+childDoes, len(result.Pending), want)
		equal(t, "the sendings", r.count("send"), 1)
	}
}

func TestAMessageThatComesDuringAChildsHookIsHeeded(t *testing.T) {
	r, helper := family(t, allowingBut(needsAYes), sends, say("done"))
	helper.Tools = append(helper.Tools, r.tool("send", nil))
	var (
		rt   *runtime.Runtime
		once sync.Once
	)
	helper.Hooks.BeforeTool = func(ctx context.Context, _ runtime.Call) error {
		once.Do(func() { check(rt.Post(ctx, "s", "wait")) })
		return nil
	}
	rt = r.open()
	r.send(rt)
	r.expectRan()
}

func TestABacktestCannotCountWhatTheFirstReleaseDidNotRecord(t *testing.T) {
	r, helper := family(t, "default: allow", call("pay", "{}"), call("meet", "{}"), say("done"))
	helper.Tools = append(helper.Tools, r.meeting(2)) // so that neither has ended before the other pays
	r.agent.Model = runtimetest.Script(inOneReply(2, delegates), say("over"))
	r.send(r.open())
	child := folded(r.state()).Children()[0]
	asFirstRecorded := func(yield func(eventlog.Event, error) bool) {
		for e, err := range eventlog.Events(r.log.Read(t.Context(), child, 0)) {
			if claim, ok := e.Body.(*eventlog.Claimed); ok {
				claim.Rules = 1
			}
			if !yield(e, err) {
				return
			}
		}
	}
	result := replay.Backtest(child, asFirstRecorded, replay.Under(policy.MustParse(allowingBut(payTwice))))
	equal(t, "the gaps", result.Gaps, []string{"rules.twice: the calls of the children that worked beside this one are not recorded"})
}

func TestChildrenThatAreApprovedAfterARestartCountEachOthersCalls(t *testing.T) {
	r, _ := family(t, allowingBut(payTwice, "{name: asks, tool: [pay, mail], then: ask}"), together(call("pay", "{}"), call("mail", "{}")), say("done"))
	r.agent.Model = runtimetest.Script(inOneReply(3, delegates), say("over"))
	rt := r.open()
	for _, pending := range r.send(rt).Pending {
		if pending.Tool == "pay" { // each child then waits, in the middle of its turn
			rt = r.restart(rt)
			check(rt.Approve(t.Context(), "s", pending.Call))
			r.wait(rt)
		}
	}
	r.expectRan("pay", "pay")
}
