package runtime_test

import (
	"context"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// sonnet and haiku are listed: sonnet at the prices of "usual", and haiku at a third of those.
const (
	sonnet = "claude-sonnet-4-6"
	haiku  = "claude-haiku-4-5"
)

// metered gives the same reply in every turn, under a name.
type metered struct {
	name  string
	reply runtime.Reply
}

func (m metered) Name() string { return m.name }

func (m metered) Reply(context.Context, runtime.Request, func(runtime.Delta)) (runtime.Reply, error) {
	return m.reply, nil
}

func using(name string, reply runtime.Reply, usage eventlog.Usage) metered {
	reply.Usage = &usage
	return metered{name, reply}
}

func rigUsing(t *testing.T, rules string, model runtime.Model) *rig {
	r := newRig(t, allowAll+"\n"+rules)
	r.live, r.agent.Model = true, model
	return r
}

func (r *rig) firstCost() float64 { return recorded[*eventlog.ModelReplied](r)[0].Cost.USD() }

func TestBuiltInPricesKeepABudget(t *testing.T) {
	for rules, reason := range map[string]eventlog.StopReason{
		"budget: {cost_usd: 1}": eventlog.StopCost, "system: {cost: {usd: 1, per: 876000h}}": eventlog.StopSystemLimit,
	} {
		r, b := billed(t, rules, call("look", "{}"), 4000)
		r.agent.Model = provider{bill: b, name: sonnet, wants: writes(call("look", "{}"), 4000)}
		equal(t, "the reason", r.send(r.open()).StopReason, reason)
		b.expect(t, 0.9, 1)
	}
}

func TestAFallbackAReviewerAndAChildAreChargedAtTheirListPrices(t *testing.T) {
	long := writes(say("long"), 32_000)
	for role, give := range map[string]func(*rig, *bill){
		"fallback": func(r *rig, b *bill) {
			r.agent.Model, r.agent.Fallback = provider{bill: b, name: haiku, wants: writes(say("lost"), 10), breaks: true}, provider{bill: b, name: sonnet, wants: long}
		},
		"reviewer": func(r *rig, b *bill) {
			r.agent.Policy = policy.MustParse(allowAll + "\nbudget: {cost_usd: 0.3}\ndrift: {review: {every: 1, then: [remind]}}")
			r.agent.Model, r.agent.Reviewer = provider{bill: b, name: haiku, wants: writes(call("look", "{}"), 10)}, provider{bill: b, name: sonnet, wants: long}
		},
		"child": func(r *rig, b *bill) {
			r.agent.Model = provider{bill: b, name: haiku, wants: writes(delegates, 50)}
			r.add(runtime.Child("helper", "", &runtime.Agent{Name: "helper", Policy: policy.MustParse(allowAll), Model: provider{bill: b, name: sonnet, wants: long}}))
		},
	} {
		t.Run(role, func(t *testing.T) {
			r, b := billed(t, "budget: {cost_usd: 0.3}", say(""), 0)
			give(r, b)
			result := r.send(r.open())
			equal(t, "the reason", result.StopReason, eventlog.StopCost)
			equal(t, "a price was missing", strings.Contains(result.Detail, "cannot be kept"), false)
			b.expect(t, 0.27, 0.3)
		})
	}
}

func TestAPolicysPricesWin(t *testing.T) {
	usage := eventlog.Usage{Input: 200_000, CacheWrite: 200_000, CacheWrite1h: 100_000}
	for rules, dollars := range map[string]float64{
		"": 0.975,
		"prices: {claude-*: {input: 1, output: 1, cache_write: 1}}":                    0.3,
		"prices: {claude-*: {input: 1, output: 1, cache_write: 1, cache_write_1h: 5}}": 0.6,
	} {
		r := rigUsing(t, rules, using(sonnet, say("done"), usage))
		r.send(r.open())
		equal(t, "the cost under "+rules, r.firstCost(), dollars)
	}
}

func TestAnUnknownModelIsNamedAndNotFree(t *testing.T) {
	r := rigUsing(t, "budget: {cost_usd: 1}", using("ollama/"+sonnet, say("done"), eventlog.Usage{Input: 1}))
	r.holds(r.send(r.open()).Detail, "cannot be kept", `"ollama/`+sonnet+`"`)
}

func TestOnlyLongPromptsAreChargedAtTheirHigherRates(t *testing.T) {
	for _, c := range []struct {
		model string
		input int64
		used  string
	}{
		{"claude-sonnet-4-5", 150_000, "$3.6"}, {"claude-sonnet-4-5", 250_000, "$3"}, {"gpt-5.5", 250_000, "$3.75"}, {"gpt-5.5", 280_000, "$2.8"},
	} {
		r := rigUsing(t, "budget: {cost_usd: 4}", using(c.model, call("look", "{}"), eventlog.Usage{Input: c.input}))
		r.holds(r.send(r.open()).Detail, "Used "+c.used+" ")
	}
}

func TestAWorstCaseTakesTheOneHourRateOnceTheSessionHasPaidIt(t *testing.T) {
	for hour, turns := range map[int64]int{0: 2, 1: 1} { // $0.375 is spent, and the same again at worst, or $0.60
		r := rigUsing(t, "budget: {cost_usd: 0.9}", using(sonnet, call("look", "{}"), eventlog.Usage{Input: 100_000, CacheWrite: 100_000, CacheWrite1h: hour}))
		equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopCost)
		equal(t, "the turns", r.state().Counts().Turns, turns)
	}
}

func TestAnAdvisorIsChargedAtItsOwnPriceAndIsNoPartOfTheContext(t *testing.T) {
	model := using(haiku, call("look", "{}"), eventlog.Usage{Input: 101_000})
	model.reply.Passes = []eventlog.ModelUsage{{Model: "claude-opus-4-7", Usage: eventlog.Usage{Input: 100_000}}, {Usage: eventlog.Usage{Input: 1000}}}
	r := rigUsing(t, "budget: {cost_usd: 0.5}", model)
	r.holds(r.send(r.open()).Detail, "Used $0.501 ")
	equal(t, "the cost", r.firstCost(), 0.501)
	equal(t, "the context is small", folded(r.state()).Estimate() < 2000, true)
}

func TestAConditionSeesTheCostAtListPrices(t *testing.T) {
	r := rigUsing(t, "rules: [{name: dear, when: 'usage.cost_usd > 0.5', then: stop}]", using(sonnet, call("look", "{}"), eventlog.Usage{Input: 100_000}))
	r.send(r.open())
	equal(t, "the turns", r.state().Counts().Turns, 2)
}

func TestASessionKeepsThePricesAndTheWindowThatAnotherReleaseRecorded(t *testing.T) {
	const rules = "budget: {cost_usd: 1}\ncontext: {compact_at: 0.8, strategy: drop}"
	r := rigUsing(t, rules, using(sonnet, call("look", "{}"), eventlog.Usage{Input: 1000}))
	listing := eventlog.Listing{Model: sonnet, Date: "2020-01-01", Rates: eventlog.Rates{Input: eventlog.USD(400)}, Window: 50_000}
	start := &eventlog.Started{Agent: r.agent.Name, Policy: r.agent.Policy.String(), Setup: eventlog.Setup{Model: sonnet, Listings: []eventlog.Listing{listing}}}
	check(r.log.Append(t.Context(), "s", eventlog.Head{}, must(eventlog.Seal("s", eventlog.Head{}, eventlog.Event{Body: start}))))
	r.holds(r.send(r.open()).Detail, "Used $0.8 ")
	equal(t, "the cost", r.firstCost(), 0.4)
	equal(t, "the window", (*controls.Policy)(r.agent.Policy).Window(folded(r.state())), 50_000)
}

func TestASessionThatStoppedForAPriceWhichIsNowBuiltInReplaysAndGoesOn(t *testing.T) {
	const rules = "budget: {cost_usd: 1}"
	old := rigUsing(t, rules, using("unlisted", say("done"), eventlog.Usage{Input: 1000}))
	old.send(old.open())
	var events []eventlog.Event
	for record, err := range old.log.Read(t.Context(), "s", 0) {
		e := must(must(record, err).Decode())
		switch b := e.Body.(type) {
		case *eventlog.Started:
			b.Model = sonnet
		case *eventlog.Ruled:
			b.Message = strings.ReplaceAll(b.Message, "unlisted", sonnet)
		case *eventlog.Ended:
			b.Message = strings.ReplaceAll(b.Message, "unlisted", sonnet)
		}
		events = append(events, e)
	}
	r := rigUsing(t, rules, using(sonnet, say("done"), eventlog.Usage{Input: 1000}))
	check(r.log.Append(t.Context(), "s", eventlog.Head{}, must(eventlog.Seal("s", eventlog.Head{}, events...))))
	equal(t, "the exact replay", replay.Exact("s", eventlog.Events(r.log.Read(t.Context(), "s", 0))).Verdict, replay.Unchanged)
	equal(t, "under its own policy", r.backtestAll(replay.Edited()), nil)
	equal(t, "with another budget", r.backtestAll(replay.Edited(must(policy.Set("budget.cost_usd", "2")))), []string{"s 1 budget.cost_usd stop>allow exact"})

	rt := r.open()
	check(rt.Resume(t.Context(), "s"))
	equal(t, "the answer", r.wait(rt).Text, "done")
}

func TestTheWindowIsThePolicysThenTheModelsThenTheDefault(t *testing.T) {
	for _, c := range []struct {
		model, context string
		window         int
		compacts       bool
	}{
		{haiku, "", 200_000, true},
		{sonnet, "default_window: 200000, ", 1_000_000, false},
		{sonnet, "window: 200000, ", 200_000, true},
		{"unlisted", "default_window: 200000, ", 200_000, true},
		{"unlisted", "", 0, false},
	} {
		r := rigUsing(t, "context: {"+c.context+"compact_at: 0.5, strategy: drop}", nil)
		r.working(8, each(18_000))
		r.agent.Model = renamed{r.agent.Model, c.model}
		r.send(r.open())
		equal(t, "the window of "+c.model+" with "+c.context, (*controls.Policy)(r.agent.Policy).Window(folded(r.state())), c.window)
		equal(t, "compacted "+c.model+" with "+c.context, len(recorded[*eventlog.Compacted](r)) > 0, c.compacts)
	}
}

type renamed struct {
	runtime.Model
	name string
}

func (r renamed) Name() string { return r.name }
