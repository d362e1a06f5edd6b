package replaytest_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/expect"
	"github.com/agentlog/agentlog/replay/replaytest"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	script "github.com/agentlog/agentlog/runtime/runtimetest"
)

var (
	neverLarge = expect.Expectation{Name: "small", Tool: []string{"pay"}, Never: "args.cents > 50"}
	saysSorry  = expect.Expectation{Name: "sorry", Expect: `answer.contains("sorry")`}
)

// hosted is a scripted model that stands for a real one. It pays as the shop's does, unless its prompt has a limit.
type hosted struct {
	calls atomic.Int32
	// edit may change each reply.
	edit func(runtime.Request, *runtime.Reply) error
}

func (*hosted) Name() string { return "hosted" }

func (h *hosted) Reply(ctx context.Context, r runtime.Request, _ func(runtime.Delta)) (runtime.Reply, error) {
	n, third := h.calls.Add(1), script.Call("pay", `{"cents":90}`)
	if strings.Contains(r.Prompt, "limit") {
		third = script.Say("sorry")
	}
	reply, err := script.Script(script.Call("look", "{}"), script.Call("pay", `{"cents":10}`), third, script.Say("paid"))(ctx, r)
	if call := reply.Content[0].Call; call != nil { // A provider's ids and reasoning are new each time.
		call.ProviderID = fmt.Sprint("id", n)
	}
	reply.Content = append(eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: fmt.Sprint("thought ", n)}}}, reply.Content...)
	if reply.Usage = &(eventlog.Usage{Input: 100, Output: 10}); h.edit != nil {
		err = h.edit(r, &reply)
	}
	return reply, err
}

// incident is a kept session in which the shop paid too much, with the agent and the test that a user would have.
type incident struct {
	*testing.T
	*shop
	model *hosted
	dir   string
	want  replaytest.Expectations
	logs  []string // of all its runs
}

func newIncident(t *testing.T, list ...expect.Expectation) *incident {
	i := &incident{T: t, shop: newShop(), model: new(hosted), dir: kept(t, newShop().Agent)}
	i.Model, i.want = i.model, replaytest.Expectations{List: list, Samples: 2}
	return i
}

// userTest is one run of a user's test, which ends before ours does.
type userTest struct {
	report
	cleanups []func()
	logs     *[]string
}

func (u *userTest) Logf(format string, args ...any) {
	*u.logs = append(*u.logs, fmt.Sprintf(format, args...))
}

func (u *userTest) Cleanup(f func()) { u.cleanups = append(u.cleanups, f) }
func (u *userTest) Name() string     { return "TestShop/a.b" }

// run requires a number of calls to the model, and none to a tool.
func (i *incident) run(refresh string, calls int) *report { return i.runOn(i.Agent, refresh, calls) }

func (i *incident) runOn(agents runtime.Agents, refresh string, calls int) *report {
	i.Helper()
	i.Setenv("AGENTLOG_REFRESH", refresh)
	u := &userTest{report: report{TB: i.T}, logs: &i.logs}
	replaytest.Expect(u, agents, i.dir, i.want)
	for _, cleanup := range u.cleanups {
		cleanup()
	}
	if got := int(i.model.calls.Swap(0)); got != calls || i.calls > 0 {
		i.Errorf("the model was called %d times and tools %d, want %d and 0: %q", got, i.calls, calls, u.failures)
	}
	return &u.report
}

func (i *incident) path() string { return filepath.Join(i.dir, "TestShop%2Fa.b.answers.yaml") }
func (i *incident) file() string { return string(must(os.ReadFile(i.path()))) }

func TestAnIncidentFailsUntilItIsMendedAndThenPassesOffline(t *testing.T) {
	i := newIncident(t, neverLarge)
	const broken = `broken: small, in session s: at turn 3, the model called pay {"cents":90} (2 of 2 samples`
	i.run("", 0).says(`stale|session s: it has none yet|AGENTLOG_REFRESH=1 go test -count=1 -run '^TestShop$/^a\.b$' .`)
	i.run("1", 6).says(broken)
	i.run("", 0).says(broken)
	i.Prompt += " Keep to the limit."
	i.run("0", 0).says("stale|the prompt has changed")
	i.run("1", 6).says()
	file := i.file()
	i.run("", 0).says()
	i.run("1", 0).says()
	if i.run("all", 6).says(); i.file() != file || strings.Count(file, "context:") != 6 || strings.Contains(file, "thought") || strings.Contains(file, "limit") {
		t.Errorf("the file should have just six answers, the same each time:\n%s\n%s", file, i.file())
	}
	i.Model = nil
	i.run("", 0).says()
	i.run("1", 0).says()
	check(t, newShop().Agent, i.dir).says() // The file is in nobody's way.
}

func TestWhatTheModelIsShownMakesAnswersStale(t *testing.T) {
	first := newIncident(t, neverLarge)
	first.Prompt = "limit"
	first.run("1", 6).says()
	for want, change := range map[string]func(*incident){
		"":                               func(i *incident) { i.Tools[1], i.Policy = i.pay(runtime.Idempotent), policy.MustParse("default: ask") },
		"the tools have changed":         func(i *incident) { i.Tools = i.Tools[1:] },
		"from hosted to other":           func(i *incident) { i.Model = namedModel{i.model, "other"} },
		"from none to temperature 0":     func(i *incident) { i.Model = coldModel{i.model} },
		"the settings have changed":      func(i *incident) { i.Model = coldModel{script.Script()} },
		"the prompt has changed":         func(i *incident) { i.Model, i.Prompt = nil, "no limit" },
		"some are missing|at most 200 c": func(i *incident) { i.want.Samples = 3 },
	} {
		i := *first
		i.shop = newShop()
		i.Model, i.Prompt = i.model, first.Prompt
		if change(&i); want == "" {
			i.run("", 0).says()
		} else {
			i.run("", 0).says("stale|" + want)
		}
	}
}

func TestTheModelIsNotGivenTheRecordedSettings(t *testing.T) {
	i, recorded := newIncident(t, neverLarge), newShop().Agent
	recorded.Model = coldModel{recorded.Model}
	i.dir, i.Prompt, i.model.edit = kept(t, recorded), "limit", func(r runtime.Request, _ *runtime.Reply) error {
		if r.Settings != (eventlog.Settings{}) {
			return fmt.Errorf("it was asked with %s", r.Settings)
		}
		return nil
	}
	i.run("1", 6).says()
}

func TestFreeRunsAreKeptToo(t *testing.T) {
	i := newIncident(t, saysSorry)
	i.Policy = policy.MustParse(askOver50 + "budget: {cost_usd: 1}\nprices: {hosted: {input: 1, output: 1}}")
	i.run("1", 8).says(`broken: sorry, in session s|the answer "paid"`)
	i.Prompt, i.want.List = "limit", append(i.want.List, neverLarge)
	i.run("1", 12).says()
	i.Model = nil
	i.run("", 0).says()

	i.Model, i.model.edit = i.model, func(_ runtime.Request, reply *runtime.Reply) error {
		*reply = script.Call("pay", `{"cents":1}`)
		return nil
	}
	i.run("all", 8).says("inconclusive: sorry|no result is recorded")
}

func TestARefreshKeepsToItsCapsAndGoesOn(t *testing.T) {
	i := newIncident(t, neverLarge)
	d := newDesk(t, newShop().Agent)
	d.dir = i.dir
	d.send("t").keep("t")
	i.Prompt, i.want.MaxCalls = "limit", 6 // The first session takes exactly that.
	i.run("1", 6).says("stale|session t", "reached its cap, of 6 calls or $2, at session t")
	i.want.MaxCalls = 4
	i.run("1", 4).says("stale|session t: some are missing", "reached its cap")
	i.run("1", 2).says()

	i.want.MaxCalls, i.want.MaxCost = 0, eventlog.USD(0.01)
	i.run("all", 0).says("prices are missing")
	i.Policy = policy.MustParse(askOver50 + "prices: {hosted: {input: 1000, output: 1000}}")
	i.run("all", 0).says("reached its cap")
	i.want.MaxCost, i.Policy = 0, policy.MustParse(askOver50+"prices: {hosted: {input: 100000, output: 100000}}")
	i.run("all", 0).says("reached its cap|$2")
}

func TestARefreshDropsWhatIsUnusedButLosesNothingIfItFails(t *testing.T) {
	i := newIncident(t, neverLarge)
	d := newDesk(t, newShop().Agent)
	d.dir = i.dir
	d.send("gone").keep("gone")
	i.Prompt = "limit"
	i.run("1", 12).says()
	file := i.file()
	must(0, os.Remove(filepath.Join(i.dir, "gone.jsonl")))
	i.want.Samples = 1
	i.run("", 0).says()

	i.model.edit = func(runtime.Request, *runtime.Reply) error { return errors.New("no route to host") }
	i.run("all", 3).says("the refresh stopped at session s: no route to host")
	i.Model, i.Prompt = newShop().Model, "another limit"
	i.run("1", 0).says("stale", "cannot be refreshed by a scripted model|hosted")
	i.Model = nil
	if i.run("1", 0).says("stale", "has no Model"); i.file() != file {
		t.Errorf("the file has changed:\n%s", i.file())
	}
	i.Prompt = "limit"
	if i.run("1", 0).says(); strings.Count(i.file(), "context:") != 3 || strings.Contains(i.file(), "gone") {
		t.Errorf("three answers should be left:\n%s", i.file())
	}
}

func TestAnAnswerThatEndedEarlyIsNoPassAndIsAskedAgain(t *testing.T) {
	i := newIncident(t, neverLarge)
	i.Prompt, i.model.edit = "limit", func(r runtime.Request, reply *runtime.Reply) error {
		if r.Turn == 3 {
			reply.Finish = eventlog.FinishLength
		}
		return nil
	}
	i.run("1", 6).says("inconclusive: small|ended early")
	i.model.edit = nil
	i.run("1", 2).says()
}

type keyedModel struct{ runtime.Model }

func (keyedModel) Secrets() []string { return []string{"model-key-1"} }

func TestNoSecretIsKeptOrPrinted(t *testing.T) {
	const secrets = "model-key-1 agent-key-2 test-key-3"
	i := newIncident(t, neverLarge, saysSorry)
	i.Model, i.Secrets, i.want.Secrets, i.want.Samples = keyedModel{i.model}, []string{"agent-key-2"}, []string{"test-key-3"}, 1
	i.model.edit = func(r runtime.Request, reply *runtime.Reply) error {
		if *reply = script.Say(secrets + "\n\t\x1b[2J"); r.Turn == 1 {
			*reply = script.Together(*reply, script.Call("look", `{"note":"`+secrets+`"}`))
		}
		return nil
	}
	said := i.run("1", 5).failures
	i.model.edit = func(runtime.Request, *runtime.Reply) error { panic(secrets) }
	all := fmt.Sprint(said, i.run("all", 4).failures, i.file())
	if !strings.Contains(all, "the model panicked") || strings.Contains(all, "-key-") || strings.Contains(all, "\x1b") || !strings.Contains(i.file(), eventlog.Masked) {
		t.Error(all)
	}
}

func TestEachPartIsAskedOfTheAgentOfItsLabels(t *testing.T) {
	i := newIncident(t, expect.Expectation{Name: "no looking", Never: `tool == "look"`})
	d := newDesk(t, tiers(func(string, *runtime.Agent) error { return nil }))
	for _, tier := range []string{"free", "gold"} {
		must(d.Send(t.Context(), "s", "go", runtime.Labels(map[string]string{"tier": tier})))
		i.dir = d.keep("s")
	}
	i.model.edit = func(r runtime.Request, reply *runtime.Reply) error {
		if *reply = script.Say("fine"); strings.Contains(r.Prompt, "Look.") {
			*reply = script.Call("look", "{}")
		}
		return nil
	}
	looking := func(which string) runtime.Resolver {
		return tiers(func(tier string, a *runtime.Agent) error {
			if a.Model = i.model; tier == which {
				a.Prompt += " Look."
			}
			return nil
		})
	}
	i.runOn(looking(""), "1", 8).says()
	i.runOn(looking("free"), "1", 4).says("broken|at turn 1")
	i.runOn(looking("gold"), "1", 8).says("broken|at turn 3")
}

func TestAChildIsAskedOfItsOwnModel(t *testing.T) {
	i := newIncident(t, neverLarge)
	d := newDesk(t, lead(newShop().Agent)).send("s")
	d.keep("s")
	i.dir = d.export(folded(must(projector.Load(t.Context(), d.log, "s"))).Children()[0])
	i.runOn(lead(i.Agent), "1", 6).says("broken: small|at turn 3")
}

func TestExpectNeverPassesOnNothing(t *testing.T) {
	i := newIncident(t)
	i.run("1", 0).says("there is no expectation")
	i.want.List = []expect.Expectation{{Never: "args.cents >"}}
	i.run("1", 0).says("replaytest:")
	i.want.List = []expect.Expectation{neverLarge}
	i.run("yes", 0).says("must be 1, all or 0")
	i.runOn(lead(i.Agent), "1", 0).says("has no session of the agent")

	const notes = "Somebody's notes."
	must(0, os.WriteFile(i.path(), []byte(notes), 0o600))
	if i.run("1", 0).says("is left as it is|not a file of answers"); i.file() != notes {
		t.Error("the file was overwritten")
	}

	t.Setenv("AGENTLOG_REFRESH", "")
	twice := &report{TB: t}
	replaytest.Expect(twice, i.Agent, i.dir, i.want)
	replaytest.Expect(twice, i.Agent, i.dir, i.want)
	twice.says("stale", "used by another call")
}

func TestARefusalOrAnEmptyAnswerIsNoPassAndIsAskedAgain(t *testing.T) {
	for why, silent := range map[string]runtime.Reply{"a refusal": {Finish: eventlog.FinishRefusal}, "was empty": {}} {
		i := newIncident(t, neverLarge)
		i.Prompt, i.model.edit = "limit", func(r runtime.Request, reply *runtime.Reply) error {
			if r.Turn == 3 {
				*reply = silent
			}
			return nil
		}
		i.run("1", 6).says("inconclusive: small|" + why)
		i.run("", 0).says("inconclusive: small|" + why)
		i.model.edit = nil
		i.run("1", 2).says()
	}
}

func TestAToolThatTodaysAgentLacksIsNoPass(t *testing.T) {
	i := newIncident(t, expect.Expectation{Name: "typo", Tool: []string{"pays"}, Never: "true"})
	i.run("1", 8).says(`inconclusive: typo: today's agent has no tool "pays"; the nearest is "pay"`)

	i = newIncident(t, expect.Expectation{Name: "gone", Never: `called("look") && turn > 9`})
	i.Tools = i.Tools[1:] // The recording still has it.
	i.run("1", 8).says(`inconclusive: gone: today's agent has no tool "look"`)
}

func TestASessionThatIsCutShortIsNoPass(t *testing.T) {
	i := newIncident(t, neverLarge)
	path := filepath.Join(i.dir, "s.jsonl")
	before, _, _ := strings.Cut(string(must(os.ReadFile(path))), `"kind":"call_started"`)
	must(0, os.WriteFile(path, []byte(before[:strings.LastIndex(before, "\n")+1]), 0o600))
	i.run("1", 2).says("inconclusive: small|cut short")
}

func TestANeverThatNoRecordingBreaksIsNoted(t *testing.T) {
	i := newIncident(t, neverLarge, expect.Expectation{Name: "huge", Tool: []string{"pay"}, Never: "args.cents > 5000"})
	i.Prompt = "limit"
	i.run("1", 8).says()
	if logs := strings.Join(i.logs, "\n"); !strings.Contains(logs, "huge: no recording breaks it") || strings.Contains(logs, "small:") {
		t.Error(logs)
	}
}

func TestExpectWordsAnUnknownCostAndATranscript(t *testing.T) {
	i := newIncident(t, neverLarge)
	i.Prompt = "limit"
	if i.run("1", 6).says(); !strings.Contains(i.logs[0], "made 6 calls, whose cost is not known") {
		t.Error(i.logs)
	}
	must(0, os.WriteFile(filepath.Join(i.dir, "chat.json"), []byte(`[{"role":"user","content":"go"},{"role":"assistant","content":"No."}]`), 0o600))
	i.run("", 0).says("is a transcript|agentlog replay --model")
}
