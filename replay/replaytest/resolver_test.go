package replaytest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

// tiers gives each tier its own prompt and hook, and the gold one a policy that asks for nothing.
func tiers(edit func(tier string, a *runtime.Agent) error) runtime.Resolver {
	pay := script.Call("pay", `{"cents":90}`)
	return runtime.Resolver{Names: []string{"shop"}, Resolve: func(_ context.Context, s runtime.Session) (runtime.Agent, error) {
		agent, tier := newShop().Agent, s.Labels["tier"]
		agent.Prompt, agent.Model = "Tier "+tier, script.Script(pay, script.Say("paid"), pay, script.Say("paid again"))
		agent.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return nil }
		if tier == "gold" {
			agent.Policy = policy.MustParse("default: allow")
		}
		err := edit(tier, &agent)
		return agent, err
	}}
}

func TestEachPartOfASessionIsCheckedAgainstTheAgentOfItsLabels(t *testing.T) {
	same := func(string, *runtime.Agent) error { return nil }
	d := newDesk(t, tiers(same))
	must(d.Send(t.Context(), "s", "go", runtime.Labels(map[string]string{"tier": "free"})))
	d.keep("s")
	must(d.Send(t.Context(), "s", "again", runtime.Labels(map[string]string{"tier": "gold"})))
	dir := d.keep("s")
	check(t, tiers(same), dir).says()

	only := func(which string, edit func(*runtime.Agent)) runtime.Resolver {
		return tiers(func(tier string, a *runtime.Agent) error {
			if a.Model = nil; tier == which {
				edit(a)
			}
			return nil
		})
	}
	check(t, only("gold", func(a *runtime.Agent) { a.Prompt = "Tier golden" }), dir).says("inconclusive|the prompt|golden")
	check(t, only("gold", func(a *runtime.Agent) { a.Policy = policy.MustParse(askOver50) }), dir).says("changed|turn 3")
	check(t, only("free", func(a *runtime.Agent) { a.Policy = policy.MustParse("default: allow") }), dir).says("changed|turn 1")
	check(t, only("gold", func(a *runtime.Agent) {
		a.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return errors.New("closed") }
	}), dir).says("changed|turn 3|closed")
	check(t, tiers(func(tier string, _ *runtime.Agent) error {
		return map[string]error{"gold": errors.New("no such tier")}[tier]
	}), dir).says("inconclusive|its agent|no such tier")
}
