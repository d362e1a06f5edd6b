package runtime_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const priced = allowAll + `
prices:
  usual: {input: 3, output: 15, cache_write: 3.75}
  dear: {input: 30, output: 150, cache_write: 37.5}
`

// bill is what scripted providers have charged, whatever the log says.
type bill struct {
	mu     sync.Mutex
	usd    float64
	tokens int64
}

// provider is a scripted model that bills as a real one does. It counts a third more input than we do, writes all of
// that to its cache, and cuts a reply off at the request's limit.
type provider struct {
	*bill
	name string
	// wants is the reply that it would give, with its length in tokens.
	wants func(runtime.Request) (runtime.Reply, int)
	// breaks has it stream the reply, and then fail without reporting any usage.
	breaks bool
}

func (p provider) Name() string { return p.name }

func (p provider) Reply(_ context.Context, request runtime.Request, emit func(runtime.Delta)) (runtime.Reply, error) {
	reply, output := p.wants(request)
	if request.MaxOutput > 0 && output > request.MaxOutput {
		reply.Finish, output = eventlog.FinishLength, request.MaxOutput
	}
	input := int64(tokencount.Setup(request.Prompt, request.Tools)+tokencount.Text(textOf(request))) * 4 / 3
	reply.Usage = &eventlog.Usage{Input: input, CacheWrite: input, Output: int64(output)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.usd += must((*controls.Policy)(policy.MustParse(priced)).Cost(p.name, *reply.Usage)).USD()
	p.tokens += reply.Usage.Total()
	if p.breaks {
		emit(runtime.Delta{Text: filler(0, output)})
		return runtime.Reply{}, &runtime.ModelError{Fault: eventlog.FaultTransient, Begun: true, Err: errors.New("cut")}
	}
	return reply, nil
}

func writes(reply runtime.Reply, tokens int) func(runtime.Request) (runtime.Reply, int) {
	return func(runtime.Request) (runtime.Reply, int) { return reply, tokens }
}

// billed is a rig whose model would like to give that reply in every turn.
func billed(t *testing.T, rules string, reply runtime.Reply, tokens int) (*rig, *bill) {
	r, b := newRig(t, priced+rules), new(bill)
	r.live, r.agent.Model = true, provider{bill: b, name: "usual", wants: writes(reply, tokens)}
	r.Cleanup(func() {
		options := replay.Options{Candidates: []*replay.Candidate{replay.Edited()}}
		reports, _, err := replay.Run(context.Background(), source.FromLog(r.log, "log"), options)
		for _, result := range must(reports, err)[0].Sessions {
			equal(t, "a backtest under its own policy", described(result.Findings), nil)
		}
	})
	return r, b
}

func (b *bill) expect(t *testing.T, least, most float64) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.usd < least || b.usd > most {
		t.Errorf("the bill is $%f, want from $%g to $%g", b.usd, least, most)
	}
}

func TestAReplyIsCutOffWhereTheBudgetEndsAndTheSessionGoesOnWithMore(t *testing.T) {
	for key, reason := range map[string]eventlog.StopReason{"cost_usd": eventlog.StopCost, "tokens": eventlog.StopTokens} {
		amount := map[string]string{"cost_usd": "0.05", "tokens": "3300"}[key]
		r, b := billed(t, "budget: {"+key+": "+amount+"}", together(say("I will"), call("pay", "{}")), 8000)
		rt := r.open()
		result := r.send(rt)
		equal(t, "the reason", result.StopReason, reason)
		limit := recorded[*eventlog.ModelAsked](r)[0].Limit
		r.holds(result.Detail, fmt.Sprintf("cut off at %d tokens", limit.Tokens), "budget."+key)
		b.expect(t, 0.035, 0.05)
		equal(t, "within 3300 tokens", b.tokens <= 3300, true)
		r.expectRan()
		equal(t, "with more", r.backtestAll(replay.Edited(must(policy.Set("budget."+key, "99999")))), []string{"s 1 budget." + key + " stop>allow exact"})

		r.agent.Model = provider{bill: b, name: "usual", wants: writes(say("done"), 8000)}
		rt = r.restart(rt)
		check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("budget."+key, "99999"))}))
		check(rt.Resume(t.Context(), "s"))
		equal(t, "the answer", r.wait(rt).Text, "done")
	}
}

func TestAReplyThatTheModelsOwnLimitCutOffIsTruncated(t *testing.T) {
	r, _ := billed(t, "budget: {cost_usd: 5}", runtime.Reply{Content: eventlog.Text("I w"), Finish: eventlog.FinishLength}, 32_000)
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopTruncated)
}

func TestNearlyAllOfABudgetCanBeUsed(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 5}", call("look", "{}"), 4000)
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopCost)
	b.expect(t, 4.85, 5)
}

func TestARequestIsNotSentIfAShortEstimateOrACacheWriteWouldOverrun(t *testing.T) {
	for _, dollars := range []float64{0.031, 0.04, 0.049, 0.06} {
		r, b := billed(t, fmt.Sprintf("budget: {cost_usd: %g}", dollars), say("long"), 8000)
		equal(t, "the reason", must(r.open().Send(t.Context(), "s", filler(0, 10_000))).StopReason, eventlog.StopCost)
		b.expect(t, 0, dollars)
	}
}

func TestAFallbackAndAReviewerAreLimitedAtTheirOwnPrices(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 0.5}", say("lost"), 10)
	r.agent.Model = provider{bill: b, name: "usual", wants: writes(say("lost"), 10), breaks: true}
	r.agent.Fallback = provider{bill: b, name: "dear", wants: writes(say("long"), 8000)}
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopCost)
	b.expect(t, 0.45, 0.5)

	for dollars, asked := range map[float64]int{0.5: 2, 0.01: 1} { // the second pays for a turn, but not for the review's input
		r, b = billed(t, fmt.Sprintf("budget: {cost_usd: %g}\ndrift: {review: {every: 1, then: [remind]}}", dollars), call("look", "{}"), 10)
		r.agent.Reviewer = provider{bill: b, name: "dear", wants: writes(say("long"), 8000)}
		equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopCost)
		equal(t, "the model calls", len(recorded[*eventlog.ModelAsked](r)), asked)
		b.expect(t, 0, dollars)
	}
}

func TestASummaryThatTheBudgetCutsOffLosesNoContext(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 0.2}\ncontext: {window: 3000, strategy: summarize}", say(""), 0)
	r.working(0, each(600))
	r.agent.Model = provider{bill: b, name: "usual", wants: func(request runtime.Request) (runtime.Reply, int) {
		if request.Purpose != "" {
			return say("It began"), 30_000
		}
		return call("page", fmt.Sprintf(`{"n":%d}`, request.Turn)), 20
	}}
	result := r.send(r.open())
	r.holds(result.Detail, "cut off", "budget.cost_usd")
	equal(t, "compactions", len(recorded[*eventlog.Compacted](r)), 0)
	b.expect(t, 0.15, 0.2)
}

func TestRetriesAreChargedWithWhatHadStreamed(t *testing.T) {
	for rules, reason := range map[string]eventlog.StopReason{
		"budget: {cost_usd: 0.1}": eventlog.StopCost, "system: {cost: {usd: 0.1, per: 876000h}}": eventlog.StopSystemLimit,
	} {
		r, b := billed(t, rules+"\nretry: {attempts: 20, backoff: 1ms}", say(""), 0)
		r.agent.Model = provider{bill: b, name: "usual", wants: writes(say("lost"), 2000), breaks: true}
		equal(t, "the reason", r.send(r.open()).StopReason, reason)
		b.expect(t, 0.06, 0.1)
	}
}

func TestARequestThatIsMadeAgainAfterARestartPassesTheBudgets(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 0.07}", say("done"), 10)
	answers, asked := r.agent.Model, make(chan struct{})
	r.agent.Model = silent{answers, asked}
	rt := r.open()
	check(rt.Post(t.Context(), "s", filler(0, 10_000)))
	<-asked
	r.agent.Model = answers
	equal(t, "the reason", r.wait(r.restart(rt)).StopReason, eventlog.StopCost)
	b.expect(t, 0, 0)
}

// silent says that it has been asked, and then never answers.
type silent struct {
	runtime.Model
	asked chan<- struct{}
}

func (s silent) Reply(ctx context.Context, _ runtime.Request, _ func(runtime.Delta)) (runtime.Reply, error) {
	close(s.asked)
	<-ctx.Done()
	return runtime.Reply{}, ctx.Err()
}

func TestChildrenAtOnceKeepWithinTheirAncestorsBudgetTogether(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 0.3}", together(delegates, delegates, delegates), 50)
	helper := &runtime.Agent{Name: "helper", Policy: policy.MustParse(allowAll), Model: provider{bill: b, name: "usual", wants: writes(say("long"), 32_000)}}
	r.add(runtime.Child("helper", "", helper, runtime.Concurrent))
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopCost)
	equal(t, "the first child's reason", r.child().StopReason(), eventlog.StopCost)
	b.expect(t, 0.27, 0.3)
}

func TestAParentWaitsToHearWhatACancelledChildHadSpent(t *testing.T) {
	r, b := billed(t, "budget: {cost_usd: 0.3}", say(""), 0)
	r.agent.Model = provider{bill: b, name: "usual", wants: func(request runtime.Request) (runtime.Reply, int) {
		if request.Turn == 1 {
			return delegates, 50
		}
		return say("long"), 32_000
	}}
	do, started, _ := gatedTool()
	helper := &runtime.Agent{Name: "helper", Tools: []runtime.Tool{r.tool("slow", do, runtime.Read)}}
	helper.Model = provider{bill: b, name: "usual", wants: writes(call("slow", "{}"), 10_000)}
	r.add(runtime.Child("helper", "", helper))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Close())
	// With no driver at work, the cancel and the next message are decided on in one commit.
	operator := must(runtime.Operate(r.log))
	check(operator.Cancel(t.Context(), "s"))
	check(operator.Post(t.Context(), "s", "go on"))
	equal(t, "the reason", r.wait(r.open()).StopReason, eventlog.StopCost)
	b.expect(t, 0.27, 0.3)
}

func TestSessionsAtOnceKeepWithinThePeriodsCostTogether(t *testing.T) {
	const limited = "system: {cost: {usd: 1, per: 876000h}}"
	r, b := billed(t, limited, say("long"), 20_000)
	rt := r.open()
	var senders sync.WaitGroup
	reasons := make(chan eventlog.StopReason, 8)
	for i := range cap(reasons) {
		senders.Go(func() { reasons <- must(rt.Send(t.Context(), fmt.Sprint(i), "go")).StopReason })
	}
	senders.Wait()
	close(reasons)
	counts := map[eventlog.StopReason]int{}
	for reason := range reasons {
		counts[reason]++
	}
	equal(t, "the reasons", counts, map[eventlog.StopReason]int{eventlog.StopFinalAnswer: 3, eventlog.StopSystemLimit: 5})
	b.expect(t, 0.99, 1)
}

func TestABacktestFindsTheReplyThatALimitWouldCutOff(t *testing.T) {
	const onAll = "system: {cost: {usd: 0.05, per: 876000h}}"
	r, _ := billed(t, "", say("long"), 8000)
	r.send(r.open())
	under := func(rules string) []string { return r.backtestAll(replay.Under(policy.MustParse(priced + rules))) }
	equal(t, "a budget", under("budget: {cost_usd: 0.05}"), []string{"s 1 budget.cost_usd allow>stop exact"})
	equal(t, "a budget that pays for it", under("budget: {cost_usd: 0.13}"), nil)
	equal(t, "a limit on all", under(onAll), []string{"s 1 system.cost allow>refuse exact"})

	r, _ = billed(t, onAll, say("long"), 8000)
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopSystemLimit)
	equal(t, "without that limit", under(""), []string{"s 1 system.cost refuse>allow exact"})
	equal(t, "with a higher one", under("system: {cost: {usd: 9, per: 876000h}}"), []string{"s 1 system.cost refuse>allow exact"})
}

func TestASessionWithALimitOnOutputCanBeMasked(t *testing.T) {
	r, _ := billed(t, "budget: {cost_usd: 0.05}", say("long"), 8000)
	const name = "some customer with a long name"
	// In base64 its stand-in has another estimate, and so another limit.
	must(r.open().Send(t.Context(), "s", strings.Repeat(base64.StdEncoding.EncodeToString([]byte(name))+" ", 10)))
	_, err := replay.Mask("s", eventlog.Events(r.log.Read(t.Context(), "s", 0)), name)
	if err != nil {
		t.Errorf("the masked copy does not replay as the session does: %v", err)
	}
}
