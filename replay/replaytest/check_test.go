package replaytest_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

type namedModel struct {
	runtime.Model
	name string
}

func (m namedModel) Name() string { return m.name }

type coldModel struct{ runtime.Model }

func (coldModel) Settings() eventlog.Settings { return eventlog.Settings{Temperature: "0"} }

func TestCheckNamesAChangeOfSettings(t *testing.T) {
	agent := newShop().Agent
	agent.Model = namedModel{agent.Model, "named"}
	dir := kept(t, agent)
	agent.Model = coldModel{agent.Model}
	check(t, agent, dir).says("inconclusive: the model's settings|temperature 0")
}

func TestCheckNamesWhatHasChanged(t *testing.T) {
	dir := kept(t, newShop().Agent)
	rules := func(text string) func(*shop) { return func(s *shop) { s.Policy = policy.MustParse(text) } }
	type refund struct {
		Dollars int `json:"dollars"`
	}
	for name, c := range map[string]struct {
		change func(*shop)
		want   []string
	}{
		"nothing":                {func(*shop) {}, nil},
		"no model":               {func(s *shop) { s.Model = nil }, nil},
		"a rule that never fits": {rules(askOver50 + "budget: {turns: 9}"), nil},
		"a stricter rule": {rules("default: allow\nrules: [{name: large, tool: pay, when: args.cents > 50, then: deny, message: No.}]"), []string{
			`changed: turn 3, pay {"cents":90}, rules.large, in session s|- "ask"|+ "deny: No."`,
		}},
		"a budget without prices": {rules(askOver50 + "budget: {cost_usd: 1}"), []string{"inconclusive: the policy|no prices", "usage is not recorded"}},
		"system limits":           {rules(askOver50 + "system: {tool_calls: 1}"), []string{"inconclusive: the limits on all sessions"}},
		"the prompt":              {func(s *shop) { s.Prompt = "Be kind.\nBe long." }, []string{"inconclusive: the prompt|brief|long"}},
		"the model":               {func(s *shop) { s.Model = namedModel{s.Model, "other"} }, []string{`inconclusive: the model|+ "other"`}},
		"a tool is gone":          {func(s *shop) { s.Tools = s.Tools[1:] }, []string{"inconclusive: the list of tools|look"}},
		// The recorded calls do not fit the new schema, and are judged by the recorded one.
		"a description and a schema": {func(s *shop) {
			s.Tools[1] = runtime.Func("pay", "Pay up", func(context.Context, runtime.Call, refund) (string, error) { panic("it ran") })
		}, []string{"inconclusive: the description of pay|Pay up", `inconclusive: the schema of pay|- "cents": {|+ "dollars": {`}},
		"a read is now a write": {func(s *shop) {
			s.Policy = policy.MustParse("default: ask\nrules: [{name: small, tool: pay, when: args.cents <= 50, then: allow}]")
			s.Tools[0] = runtime.Func("look", "Look", func(context.Context, runtime.Call, struct{}) (string, error) { panic("it ran") })
		}, []string{`inconclusive: what look declares|- "read"|+ "write"`, `changed: turn 1, look {}, default|+ "ask"`}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop()
			c.change(s)
			check(t, s.Agent, dir).says(c.want...)
			if s.calls > 0 {
				t.Errorf("the model or a tool was called %d times", s.calls)
			}
		})
	}
}

func TestCheckNeverPassesOnNothing(t *testing.T) {
	agent, dir := newShop().Agent, t.TempDir()
	check(t, agent, dir).says("has no session of the agent")
	check(t, agent, filepath.Join(dir, "typo")).says("no such file")
	check(t, runtime.Agent{Name: "shop"}, dir).says("needs a Policy")
	check(t, agent, dir, replaytest.Ask("gaol")).says(`there is no point "gaol"`)
	check(t, agent, "../../fixtures/sessions").says(`has no session of the agent "shop"`)

	t.Setenv("AGENTLOG_ACCEPT", "all") // none of these can be accepted
	good := must(os.ReadFile(filepath.Join(kept(t, agent), "s.jsonl")))
	must(0, os.WriteFile(filepath.Join(dir, "good.jsonl"), good, 0o600))
	for want, text := range map[string][]byte{
		"damaged":            bytes.Replace(good, []byte("card 4242"), []byte("card 4243"), 1),
		"it is a transcript": []byte(`[{"role":"user","content":"hi"},{"role":"assistant","content":"hello"}]`),
		"":                   nil,
	} {
		must(0, os.WriteFile(filepath.Join(dir, "bad.jsonl"), text, 0o600))
		check(t, agent, dir).says("bad.jsonl|" + want)
	}
}

func TestCheckReadsALogAndPassesASessionWithoutCalls(t *testing.T) {
	agent, path := newShop().Agent, filepath.Join(t.TempDir(), "agentlog.db")
	agent.Model = script.Script(script.Say("hello"))
	log := must(eventlog.Open(path))
	rt := must(runtime.Open(t.Context(), log, agent))
	must(rt.Send(t.Context(), "s", "hi"))
	must(0, errors.Join(rt.Close(), log.Close()))
	check(t, agent, path).says()
	agent.Prompt = ""
	check(t, agent, path).says("inconclusive: the prompt")
}

func TestAnAmendmentIsMadeToTodaysPolicy(t *testing.T) {
	s := newShop()
	s.Policy = policy.MustParse(askOver50 + "budget: {turns: 1}")
	d := newDesk(t, s.Agent).send("s")
	must(0, d.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget.turns", "9"))}))
	must(0, d.Resume(t.Context(), "s"))
	dir := d.keep("s")
	check(t, s.Agent, dir).says()
	s.Policy = policy.MustParse("default: allow\nbudget: {turns: 1, tool_calls: 9}")
	check(t, s.Agent, dir).says(`changed: turn 3, pay|- "ask"|+ "allow"`)

	must(0, d.send("r").Amend(t.Context(), "r", []policy.Edit{must(policy.Set("rules.large.then", "deny"))}))
	check(t, s.Agent, filepath.Join(d.export("r"), "r.jsonl")).says("inconclusive: the amendment at event|rules")
}

func TestAForkIsCheckedFromWhereItBegins(t *testing.T) {
	s := newShop()
	d := newDesk(t, s.Agent).send("parent")
	s.Prompt = "Be new."
	d.restart(s.Agent)
	must(0, d.Fork(t.Context(), "parent", 2, "fork"))
	dir := d.keep("fork")
	check(t, s.Agent, dir).says()
	s.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return errors.New("no") }
	check(t, s.Agent, dir).says("changed: turn 3, pay")
}

func TestTheAgentThatFinishedASessionIsCompared(t *testing.T) {
	s := newShop()
	d := newDesk(t, s.Agent).send("s")
	s.Prompt, s.Tools[1] = "Be new.", s.pay(runtime.Idempotent) // while a call of it is held
	s.Hooks.AfterTool = func(_ context.Context, _ runtime.Call, r eventlog.ToolResult) (eventlog.Content, error) {
		return r.Content, nil
	}
	d.restart(s.Agent)
	dir := d.keep("s")
	check(t, s.Agent, dir).says()
	check(t, newShop().Agent, dir).says("inconclusive: the prompt|Be new.", `inconclusive: what pay declares|+ "write"`)
}

func TestSecretsAreNeitherADifferenceNorPrinted(t *testing.T) {
	withToken := func(token, more string) runtime.Agent {
		s := newShop()
		s.Prompt = "The token is " + token + " today." + more
		s.Hooks.TaskEnd = func(context.Context, runtime.Task) error { return runtime.Halt("It leaked " + token + more) }
		return s.Agent
	}
	dir := newDesk(t, withToken("live-key", ""), runtime.WithSecrets("live-key")).send("s").keep("s")
	check(t, withToken("test-key", ""), dir).says()
	r := check(t, withToken("live-key", " And more."), dir, replaytest.WithSecrets("live-key"))
	if r.says("inconclusive: the prompt", "changed: turn 4, hooks.task_end"); strings.Contains(strings.Join(r.failures, ""), "live-key") {
		t.Error("the secret was printed")
	}
}

func TestAnAcceptanceCoversOnlyItsOwnChange(t *testing.T) {
	s := newShop()
	d := newDesk(t, s.Agent).send("a").send("b")
	d.keep("a")
	dir, file := d.keep("b"), filepath.Join(d.dir, "shop.accepted.yaml")
	accept := func(which string, want ...string) {
		t.Setenv("AGENTLOG_ACCEPT", which)
		check(t, s.Agent, dir).says(want...)
		t.Setenv("AGENTLOG_ACCEPT", "")
	}
	refuse := func(args, why string) {
		s.Hooks.BeforeTool = func(_ context.Context, c runtime.Call) error {
			if strings.Contains(c.Args, args) {
				return errors.New(why)
			}
			return nil
		}
	}
	s.Prompt = "  Be kind: \n\tBe #long.\n"
	refuse("10", "Too little.")
	check(t, s.Agent, dir).says("the prompt, in session a, b", "turn 2|in session a, b")
	accept("a", "has been updated", "the prompt, in session b", "turn 2|in session b")
	accept("all", "has been updated")
	check(t, s.Agent, dir).says()
	accept("all")
	if text := string(must(os.ReadFile(file))); strings.Count(text, "Too little.") != 1 {
		t.Errorf("a reviewer should read each change once:\n%s", text)
	}

	refuse("0", "Too little.") // after the accepted change, and so only a shadow
	check(t, s.Agent, dir).says("changed: turn 3")
	refuse("10", "Far too little.")
	check(t, s.Agent, dir).says("changed: turn 2", "stale: "+file+"|turn 2")
	refuse("10", "Too little.")
	must(d.Label(t.Context(), "b", map[string]string{"now": "another recording"}))
	check(t, s.Agent, d.export("b")).says("inconclusive: the prompt, in session b", "changed: turn 2", "stale|the prompt, in session b", "stale|turn 2")

	s = newShop()
	accept("all", "has been updated")
	if _, err := os.Stat(file); err == nil {
		t.Error("a file that accepts nothing is left")
	}
	must(0, os.WriteFile(file, []byte("- verdikt: changed"), 0o600))
	check(t, s.Agent, dir).says(file + "|line 1")
}
