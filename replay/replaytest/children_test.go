package replaytest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// lead hands all of its work to an agent.
func lead(agent runtime.Agent) runtime.Agent {
	return runtime.Agent{
		Name: "lead", Policy: policy.MustParse("default: allow"), Tools: []runtime.Tool{runtime.Child("work", "", &agent)},
		Model: script.Script(script.Call("work", `{"task":"Pay"}`), script.Say("done")),
	}
}

func TestChildrenAreCheckedUnderTodaysAncestors(t *testing.T) {
	recorded := lead(newShop().Agent)
	d := newDesk(t, recorded).send("s")
	dir := d.keep("s")
	check(t, recorded, dir).says("its children|not among the sessions")
	d.export(folded(must(projector.Load(t.Context(), d.log, "s"))).Children()[0])
	check(t, recorded, dir).says()
	check(t, newShop().Agent, dir).says()

	stricter := recorded
	stricter.Policy = policy.MustParse("{default: allow, rules: [{name: none, tool: look, then: deny}]}")
	check(t, stricter, dir).says("changed|look|rules.none")

	hooked := recorded
	hooked.Hooks.BeforeTool = func(_ context.Context, call runtime.Call) error {
		return map[string]error{"look": errors.New("not now")}[call.Tool]
	}
	check(t, hooked, dir).says("changed|look|not now")

	renamed := newShop().Agent
	renamed.Name = "store"
	check(t, lead(renamed), dir).says("no child named shop")
}

func TestAChildsToolsAreHeldToWhatTheyDeclare(t *testing.T) {
	world := worldOf(insistent, "default: allow", func(b *bank) runtime.Tool { return b.tool(itsKey, finding(func(string) bool { return true })) })
	r := &report{TB: t}
	replaytest.CrashEverywhere(r, func() replaytest.World {
		w := world()
		own := w.Agent
		w.Agent = func() runtime.Agent { return lead(own()) }
		return w
	}, "go")
	r.says("the reconcile check of pay said that the call took effect, but it had never begun")
}
