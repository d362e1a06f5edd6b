package replaytest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

const noLooking = "default: allow\nrules: [{name: blind, tool: look, then: deny}, {name: large, tool: pay, when: args.cents > 50, then: ask}]\n"

func refusing(args string) func(context.Context, runtime.Call) error {
	return func(_ context.Context, c runtime.Call) error {
		return map[string]error{args: errors.New("closed")}[c.Args]
	}
}

// deployed keeps a session whose third call was held while the agent changed, and returns the agent that finished it.
func deployed(t *testing.T, change func(*shop)) (finisher runtime.Agent, dir string) {
	s := newShop()
	d := newDesk(t, s.Agent).send("s")
	s = newShop()
	change(s)
	d.restart(s.Agent)
	return s.Agent, d.keep("s")
}

func TestASessionThatSpannedADeployPassesAgainstTheAgentThatFinishedIt(t *testing.T) {
	for name, change := range map[string]func(*shop){
		"the prompt":    func(s *shop) { s.Prompt = "Be new." },
		"the model":     func(s *shop) { s.Model = coldModel{namedModel{s.Model, "other"}} },
		"a tool gone":   func(s *shop) { s.Tools = s.Tools[1:] },
		"a rule":        func(s *shop) { s.Policy = policy.MustParse(noLooking) },
		"system limits": func(s *shop) { s.Policy = policy.MustParse(askOver50 + "system: {tool_calls: 9}") },
		"a hook":        func(s *shop) { s.Hooks.BeforeTool = refusing("{}") },
		"an effect":     func(s *shop) { s.Tools[1] = s.pay(runtime.Read) },
		"a validator": func(s *shop) {
			s.Tools[1] = s.pay(runtime.Validate(func(ctx context.Context, c runtime.Call, _ order) error { return refusing(`{"cents":10}`)(ctx, c) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			finisher, dir := deployed(t, change)
			check(t, finisher, dir).says()
			unseen := name == "the model" || name == "a hook" || name == "a validator" // A scripted model is not compared, nor is code that allowed missed.
			if len(check(t, newShop().Agent, dir).failures) == 0 && !unseen {
				t.Error("it passes against the agent that began it")
			}
			finisher.Prompt += " And more."
			check(t, finisher, dir).says("inconclusive: the prompt|And more.")
		})
	}
}

func TestTodaysPolicyIsHeldToTheFinishersBeforeADeployToo(t *testing.T) {
	today, dir := deployed(t, func(s *shop) { s.Prompt = "Be new." })
	today.Policy = policy.MustParse(noLooking)
	check(t, today, dir).says(`changed: turn 1, look {}, rules.blind|- "allow"|+ "deny`)

	today, dir = deployed(t, func(s *shop) { s.Policy = policy.MustParse(noLooking) })
	for rules, want := range map[string][]string{
		noLooking + "budget: {turns: 9}": nil,
		askOver50:                        {`changed: turn 1, look {}, rules.blind, before the deploy|- "deny"|+ "allow"`},
		"default: allow\nrules: [{name: blind, tool: look, then: deny}, {name: any, tool: pay, then: ask}]": {
			`changed: turn 2, pay {"cents":10}, rules.any, before the deploy|- "allow"|+ "ask`,
		},
	} {
		today.Policy = policy.MustParse(rules)
		check(t, today, dir).says(want...)
	}
}

func TestHooksAreAskedFromADeployOn(t *testing.T) {
	today, dir := deployed(t, func(s *shop) { s.Prompt = "Be new." })
	today.Hooks.BeforeTool = refusing(`{"cents":10}`)
	check(t, today, dir).says()
	today.Hooks.BeforeTool = refusing(`{"cents":90}`)
	check(t, today, dir).says("changed: turn 3|closed")
}

func TestAnAmendmentThatADeployMergedPasses(t *testing.T) {
	s := newShop()
	d := newDesk(t, s.Agent).send("s")
	must(0, d.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("rules.large.when", "args.cents > 60"))}))
	s.Policy = policy.MustParse(noLooking)
	d.restart(s.Agent)
	check(t, s.Agent, d.keep("s")).says()
}

func TestADeployIsToldFromAChangeOfLabels(t *testing.T) {
	release := func(name string, broken string) runtime.Resolver {
		return tiers(func(tier string, a *runtime.Agent) error {
			a.Prompt, a.Model = name+a.Prompt, script.ModelFunc(func(context.Context, runtime.Request) (runtime.Reply, error) { return script.Say("hi"), nil })
			if tier == broken {
				a.Prompt += " Broken."
			}
			if tier == "trial" && name == "new" {
				return errors.New("no such tier")
			}
			return nil
		})
	}
	d := newDesk(t, release("old", ""))
	send := func(tiers ...string) {
		for _, tier := range tiers {
			must(d.Send(t.Context(), "s", "go", runtime.Labels(map[string]string{"tier": tier})))
		}
	}
	send("trial", "free")
	d.restart(release("new", ""))
	send("free", "gold")
	dir := d.keep("s")
	check(t, release("new", ""), dir).says()
	check(t, release("new", "free"), dir).says("inconclusive: the prompt|Broken.")
	check(t, release("new", "gold"), dir).says("inconclusive: the prompt|Broken.")
}

func TestLabelsDoNotHideTheDeployOfAPlainAgent(t *testing.T) {
	s := newShop()
	d := newDesk(t, s.Agent).send("s")
	must(d.Label(t.Context(), "s", map[string]string{"outcome": "failed"}))
	must(0, d.Close())
	must(must(runtime.Operate(d.log)).Label(t.Context(), "s", map[string]string{"seen": "yes"}))
	s.Prompt = "Be new."
	d.restart(s.Agent)
	check(t, s.Agent, d.keep("s")).says()
}

func TestChildrenFollowTheirParentsDeploy(t *testing.T) {
	team := func(prompt, rules string) runtime.Agent {
		worker := newShop().Agent
		worker.Prompt = prompt
		agent, work := lead(worker), script.Call("work", `{"task":"Pay"}`)
		agent.Prompt, agent.Policy, agent.Model = prompt, policy.MustParse(rules), script.Script(work, script.Say("done"), work, script.Say("done"))
		return agent
	}
	const rules = "default: allow\nrules: [{name: blind, tool: look, then: deny}]"
	d := newDesk(t, team("Old.", "default: allow")).send("s")
	d.keep("s")
	d.send("s") // The first child has ended, and the second waits for approval.
	d.restart(team("New.", rules))
	dir, children := d.keep("s"), folded(must(projector.Load(t.Context(), d.log, "s"))).Children()
	d.export(children[0])
	d.export(children[1])
	check(t, team("New.", rules), dir).says()
	r := check(t, team("Newer.", rules), dir)
	r.says("inconclusive: the prompt|Newer.|" + children[1])
}
