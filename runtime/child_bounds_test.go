package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestAChildNeverHasWiderPermissions(t *testing.T) {
	for rules, want := range map[string]projector.Status{
		"default: deny": projector.StatusCompleted,
		"default: ask":  projector.StatusWaiting,
		"{default: allow, rules: [{name: r, tool: pay, then: stop}]}":                                            projector.StatusStopped,
		"{default: allow, drift: {scope: {tools: [helper], then: [remind, block]}}}":                             projector.StatusCompleted,
		`{default: deny, rules: [{name: r, tool: pay, when: 'last_user_message.contains("yes")', then: allow}]}`: projector.StatusCompleted,
		`{default: allow, rules: [{name: r, tool: pay, when: 'size(calls) > 5', then: deny}]}`:                   projector.StatusWaiting,
	} {
		t.Run(rules, func(t *testing.T) {
			r, helper := family(t, rules, call("pay", "{}"), say("tried"))
			helper.Policy = policy.MustParse("{default: allow, effects: {read: ['*']}}")
			equal(t, "the status", r.send(r.open()).Status, want)
			r.expectRan()
		})
	}
}

func TestAChildsOwnPolicyMayBeNarrower(t *testing.T) {
	r, helper := family(t, "default: allow", call("pay", "{}"), say("tried"))
	helper.Policy = policy.MustParse("default: deny")
	r.send(r.open())
	r.expectRan()
}

func TestRulesCountTheCallsOfTheWholeTree(t *testing.T) {
	r, _ := family(t, `{default: allow, rules: [{name: once, tool: pay, when: 'called("pay")', then: deny}]}`, call("pay", "{}"), say("tried"))
	r.agent.Model = runtimetest.Script(delegates, delegates, call("pay", "{}"), say("over"))
	r.send(r.open())
	r.expectRan("pay")
}

func TestAParentsHooksSeeItsChildsCalls(t *testing.T) {
	r, helper := family(t, "default: allow", together(call("pay", "{}"), call("look", "{}")), say("tried"))
	r.agent.Hooks.BeforeTool = func(_ context.Context, c runtime.Call) error {
		if c.Tool == "pay" {
			return errors.New("no")
		}
		return nil
	}
	r.agent.Hooks.AfterTool = func(context.Context, runtime.Call, eventlog.ToolResult) (eventlog.Content, error) {
		return eventlog.Text("redacted"), nil
	}
	helper.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return nil }
	r.send(r.open())
	r.expectRan("look")
	equal(t, "what the child saw", r.child().Request().Messages[2].Content[1].Result.Content.Text(), "redacted")
}

func TestAnAmendmentReachesAChildThatIsRunningOrWaiting(t *testing.T) {
	r, helper := family(t, "default: allow", call("slow", "{}"), call("pay", "{}"), say("paid"))
	slow, started, letThrough := gatedTool()
	helper.Tools = append(helper.Tools, r.tool("slow", slow))
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	<-started
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("default", "ask"))}))
	letThrough()
	equal(t, "once it is narrowed", must(answer()).Status, projector.StatusWaiting)
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("default", "allow"))}))
	equal(t, "once it is widened", r.wait(rt).Status, projector.StatusCompleted)
	r.expectRan("slow", "pay")
}

var looksForEver = runtimetest.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) {
	return runtimetest.Using(1000, 0, call("look", "{}")), nil
})

func TestAChildSpendsFromItsParentsBudget(t *testing.T) {
	for rules, want := range map[string]eventlog.StopReason{
		"turns: 5": eventlog.StopTurns, "model_calls: 5": eventlog.StopModelCalls, "tool_calls: 5": eventlog.StopToolCalls,
		"tokens: 4500": eventlog.StopTokens, "cost_usd: 4.5": eventlog.StopCost,
	} {
		t.Run(rules, func(t *testing.T) {
			r, helper := family(t, "{default: allow, prices: {scripted: {input: 1000, output: 0}}, budget: {"+rules+"}}")
			r.agent.Model = runtimetest.Script(runtimetest.Using(10, 0, delegates))
			helper.Model, helper.Policy = looksForEver, policy.MustParse("default: allow")
			equal(t, "the reason", r.send(r.open()).StopReason, want)
			equal(t, "the child's calls", r.count("look"), 4)
		})
	}
}

func TestAChildIsHeldToItsParentsTime(t *testing.T) {
	r, helper := family(t, "{default: allow, budget: {time: 100ms}}")
	helper.Model, helper.Policy = looksForEver, policy.MustParse("default: allow")
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopTime)
}

func TestChildrenThatWorkAtOnceShareWhatIsLeft(t *testing.T) {
	r, helper := family(t, "{default: allow, budget: {turns: 12}}")
	r.agent.Model = runtimetest.Script(together(delegates, delegates, delegates), say("over"))
	helper.Model = looksForEver
	r.send(r.open())
	if turns := folded(r.state()).Charged().Turns; turns < 10 || turns > 12 {
		t.Errorf("the tree took %d turns of 12", turns)
	}
	if slices.ContainsFunc(r.tree(), func(child projector.Summary) bool { return child.Turns < 3 }) {
		t.Errorf("a child had less than its share: %+v", r.tree())
	}
}

func TestDepthAndFanOutAreBounded(t *testing.T) {
	for rules, want := range map[string]int{"": 8, "children: {depth: 2}": 2, "children: {sessions: 3}": 3, "children: {depth: 0}": 0} {
		r := newRig(t, "default: allow\n"+rules, delegates, say("over"))
		r.add(runtime.Child("helper", "", &r.agent))
		equal(t, "the answer", r.send(r.open()).Text, "over")
		equal(t, "the descendants under "+rules, len(r.tree()), want)
	}
	r, _ := family(t, "{default: allow, children: {sessions: 2}}", say("helped"))
	r.agent.Model = runtimetest.Script(together(delegates, delegates, delegates), delegates, say("over"))
	r.send(r.open())
	r.expectResults("ok", "ok", "not_run: The call was not run: this task may start 2 child agents", "not_run")
}

func TestABacktestOfAChildPutsItsAncestorsUnderTheCandidateToo(t *testing.T) {
	r, _ := family(t, "{default: allow, rules: [{name: no-pay, tool: pay, then: deny}]}", call("pay", "{}"), call("look", "{}"), say("tried"))
	r.send(r.open())
	id := r.child().Session()
	for want, edit := range map[string]policy.Edit{"1 rules.no-pay allow": policy.Without("rules.no-pay"), "3 budget.turns stop": must(policy.Set("budget.turns", "3"))} {
		found := replay.Backtest(id, eventlog.Events(r.log.Read(t.Context(), id, 0)), replay.Edited(edit)).Findings
		if len(found) != 1 || fmt.Sprintf("%d %s %s", found[0].Turn, found[0].Control, found[0].Now) != want {
			t.Errorf("want %s, got %+v", want, found)
		}
	}
}

func TestAChildThatCannotWorkIsRefusedAtOpen(t *testing.T) {
	fit := &runtime.Agent{Name: "helper", Model: looksForEver}
	for want, tool := range map[string]runtime.Tool{
		"is nil":        runtime.Child("c", "", nil),
		"needs a Model": runtime.Child("c", "", &runtime.Agent{Name: "helper"}),
		"without space": runtime.Child("c", "", &runtime.Agent{Name: "a helper", Model: looksForEver}),
		"no Timeout":    runtime.Child("c", "", fit, runtime.Timeout(1e9)),
		"Concurrent":    runtime.Child("c", "", fit, runtime.Concurrent, runtime.Thread("task")),
	} {
		r := newRig(t, "default: allow")
		r.add(tool)
		if _, err := runtime.Open(t.Context(), r.log, r.agent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
