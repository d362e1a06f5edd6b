package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestAForkAtEveryTurnSharesNothingWithItsParent(t *testing.T) {
	r := newRig(t, "default: ask\nrules: [{name: twice, tool: pay, when: count('pay') >= 2, then: deny}]")
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		if request.Turn <= 3 {
			return runtimetest.Using(1, 0, call("pay", "{}")), nil
		}
		return runtimetest.Using(1, 0, say("in "+request.Session)), nil
	})
	keys := map[string]bool{}
	r.agent.Tools = []runtime.Tool{r.tool("pay", func(_ context.Context, c runtime.Call) error {
		keys[c.Key], keys[c.ID] = true, true
		return nil
	})}
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	r.wait(rt)
	must(rt.Label(t.Context(), "s", map[string]string{"outcome": "passed"}))
	head := r.state().Head()
	for turn := range 5 {
		id := fmt.Sprint("fork", turn)
		check(rt.Fork(t.Context(), "s", turn, id))
		pending := must(rt.Wait(t.Context(), id)).Pending
		equal(t, id+" is asked anew", len(pending) > 0, turn < 2)
		if len(pending) > 0 {
			check(rt.Approve(t.Context(), id, pending[0].Call, runtime.ForSession()))
			must(rt.Wait(t.Context(), id))
		}
		result := must(rt.Send(t.Context(), id, "to "+id))
		equal(t, id, fmt.Sprint(result.Text, result.Turns, result.Spend.Usage.Input), fmt.Sprint("in "+id, 5, 5-turn))
	}
	equal(t, "the parent's head", r.state().Head(), head)
	equal(t, "payments, and their ids and keys", []int{r.count("pay"), len(keys)}, []int{5, 10})
	must(r.restart(rt).Send(t.Context(), "s", "to s"))
	equal(t, "the parent", r.history(), []string{"user: go", "assistant: in s", "user: to s", "assistant: in s"})
	for stream, err := range r.log.Sessions(t.Context()) {
		if s := must(projector.Load(t.Context(), r.log, must(stream, err).Session)); folded(s).Forked() != nil && strings.Contains(fmt.Sprint(s.Request().Messages, s.Labels()), "to s") {
			t.Errorf("%s has the parent's later message", stream.Session)
		}
	}
	if rt := r.open(); rt.Fork(t.Context(), "s", 9, "x") == nil || rt.Fork(t.Context(), "s", 1, "fork1") == nil {
		t.Error("a fork past the end, or onto a session, was taken")
	}
}

func TestAForkOfAStoppedTaskRestsAndItsCopyIsNotBacktested(t *testing.T) {
	r := newRig(t, allowAll, call("pay", "{}"), call("hand_over", "{}"), call("pay", "{}"), say("done"))
	r.add(r.tool("hand_over", nil, runtime.Stops))
	rt := r.open()
	must(rt.Send(t.Context(), "parent", "go"))
	check(rt.Fork(t.Context(), "parent", 2, "s"))
	equal(t, "reason", r.wait(rt).StopReason, eventlog.StopExplicit)
	r.send(rt)
	findings := r.backtest("default: deny").Findings
	equal(t, "findings, and the turn of the first", []int{len(findings), findings[0].Turn}, []int{1, 3})
}
