package journal_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/journal"
	"github.com/agentlog/agentlog/runtime"
)

func policyOf(text string) *controls.Policy {
	return must(controls.Parse([]byte("default: allow\n" + text)))
}

// refuses checks that the chat's next request is refused, and that its session says so.
func (r *rig) refuses(c *chat, reason eventlog.StopReason) {
	r.t.Helper()
	_, err := r.beginRequest(c.request(), nil)
	refusal, refused := errors.AsType[*journal.Refusal](err)
	if !refused {
		r.t.Fatalf("got %v, want a refusal", err)
	}
	stopped := eventlog.StopReason("")
	for _, s := range r.sessions() {
		if s.Session() == refusal.Session {
			stopped = s.StopReason()
		}
	}
	equal(r.t, "the reasons of the refusal and of its session", []eventlog.StopReason{refusal.Reason, stopped}, []eventlog.StopReason{reason, reason})
}

// dear makes each reply cost a dollar.
const dear = "prices: {claude-sonnet-4-5: {input: 0.001, output: 100000}}\n"

func TestASpentBudgetRefusesTheNextRequest(t *testing.T) {
	for text, reason := range map[string]eventlog.StopReason{
		"budget: {turns: 2}":           eventlog.StopTurns,
		"budget: {model_calls: 2}":     eventlog.StopModelCalls,
		"budget: {tool_calls: 1}":      eventlog.StopToolCalls,
		"budget: {tokens: 300}":        eventlog.StopTokens,
		"budget: {time: 4ms}":          eventlog.StopTime,
		dear + "budget: {cost_usd: 3}": eventlog.StopCost,
	} {
		t.Run(text, func(t *testing.T) {
			r, c := newRig(t, journal.Config{Policy: policyOf(text)}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
			r.ask(c, calls("ls"), calls("cat"))
			r.refuses(c, reason)
			r.refuses(c, reason)
			r.refuses(c.add(user("Please.")), reason)
			r.ask(c.with(user("Another task.")), says("Done."))
			equal(t, "the outcomes", outcomes(r.finish(2, 1)[0]), []eventlog.Outcome{ok, ok})
		})
	}
}

func TestAFamilySpendsFromOneBudgetAlsoInALaterProcess(t *testing.T) {
	config := journal.Config{Policy: policyOf("budget: {turns: 3}")}
	r, c := newRig(t, config), claude()
	title, helper := c.with(user("Name this.")), c.with(user("Count."))
	title.noTools, helper.agent = true, "a1"
	r.ask(title, says("Tidying"))
	r.ask(c, calls("ls"))
	r.ask(helper, calls("wc"))
	r.refuses(helper, eventlog.StopTurns)
	r.restart(config)
	r.refuses(c, eventlog.StopTurns)
	r.restart(journal.Config{Policy: policyOf("budget: {turns: 4}")})
	r.ask(c, says("Done."))
	r.finish(1, 2, 1)
}

func TestARequestThatWaitsForItsSessionIsJudgedToo(t *testing.T) {
	r, c := newRig(t, journal.Config{Policy: policyOf("budget: {model_calls: 2}")}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
	finish := r.begin(r.ask(c, calls("ls")))
	r.refuses(c, eventlog.StopModelCalls)
	finish(r.reply(c, says("Done.")))
	r.finish(2, 0)
}

func TestTheCostOfAllSessionsIsLimitedAcrossProcesses(t *testing.T) {
	config := journal.Config{Policy: policyOf(dear + "system: {cost: {usd: 3, per: 24h}, model_calls: 1, rates: {'*': {requests: 1, per: 1h}}}")}
	r, c := newRig(t, config), &chat{api: traffic.Chat}
	r.ask(c.with(user("One.")), says("Done."))
	r.ask(c.with(user("Two.")), says("Done."))
	r.refuses(c.with(user("Three.")), eventlog.StopSystemLimit)
	equal(t, "the error of Close", r.Close(t.Context()), nil)
	r.restart(config)
	r.refuses(c.with(user("Four.")), eventlog.StopSystemLimit)
	r.now = r.now.Add(24 * 3600 * 1e6)
	r.ask(c.with(user("Four.")), says("Done."))
	r.finish(1, 1, 0, 1)
}

func TestARequestWaitsWhileAnotherMaySpendAllThatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, journal.Config{Policy: policyOf(dear + "system: {cost: {usd: 10, per: 24h}}")})
		c := r.ask(&chat{api: traffic.Chat, steps: []step{user("Tidy.")}}, calls("ls"))
		first, admitted := r.begin(c), make(chan func(traffic.Response), 1)
		go func() { admitted <- must(r.beginRequest(c.request(), nil)) }()
		synctest.Wait()
		equal(t, "the requests that were admitted beside the first", len(admitted), 0)
		first(overloaded)
		(<-admitted)(r.reply(c, says("Done.")))
		r.finish(2)
	})
}

func TestTheKillSwitchHoldsUntilItIsLifted(t *testing.T) {
	r, c := newRig(t, journal.Config{Policy: policyOf("")}), &chat{api: traffic.Chat, steps: []step{user("Tidy.")}}
	operator := must(runtime.Operate(r.log))
	r.ask(c, calls("ls"))
	equal(t, "the error of Kill", operator.Kill(t.Context()), nil)
	r.refuses(c, eventlog.StopKilled)
	r.refuses(c, eventlog.StopKilled)
	equal(t, "the error of LiftKill", operator.LiftKill(t.Context()), nil)
	r.ask(c, says("Done."))
	equal(t, "the end", r.finish(2)[0].StopReason(), eventlog.StopFinalAnswer)
}

func TestControlsThatARecorderCannotEnforceAreNamed(t *testing.T) {
	const enforced = "budget: {turns: 2}\nsystem: {cost: {usd: 1, per: 1h}}\n"
	equal(t, "with only budgets", journal.Unenforced(policyOf(enforced)), []string{})
	equal(t, "with rules", journal.Unenforced(must(controls.Parse([]byte(enforced+"default: ask\nrules: [{name: no-rm, tool: run, then: deny}]")))), []string{"rules.no-rm", "default"})
}

func TestRequestsInFlightCount(t *testing.T) {
	for text, reason := range map[string]eventlog.StopReason{
		"budget: {turns: 3}":             eventlog.StopTurns,
		"budget: {model_calls: 3}":       eventlog.StopModelCalls,
		"budget: {tokens: 3000}":         eventlog.StopTokens,
		dear + "budget: {cost_usd: 300}": eventlog.StopCost,
	} {
		for _, session := range []string{"", "one"} {
			r := newRig(t, journal.Config{Policy: policyOf(text), OneBudget: session == ""})
			c := &chat{api: traffic.Chat, session: session}
			first, second, third := r.begin(c.with(user("One."))), r.begin(c.with(user("Two."))), r.begin(c.with(user("Three.")))
			r.refuses(c.with(user("Four.")), reason)
			first(r.reply(c, says("Done.")))
			second(r.reply(c, says("Done.")))
			third(overloaded)
			if reason != eventlog.StopModelCalls { // A request that has failed is no turn.
				r.ask(c.with(user("Five.")), says("Done."))
			}
			r.finish()
		}
	}
}

func TestOfManyRequestsAtOnceExactlyTheBudgetPasses(t *testing.T) {
	r := newRig(t, journal.Config{Policy: policyOf("budget: {turns: 5}"), OneBudget: true})
	var (
		all    sync.WaitGroup
		passed atomic.Int32
	)
	for i := range 16 {
		all.Go(func() {
			c := &chat{api: traffic.Chat, session: "one", steps: []step{user(fmt.Sprint("Task ", i%4))}}
			if pending, err := r.Begin(t.Context(), c.request()); err == nil {
				passed.Add(1)
				must(0, pending.Finish(t.Context(), c.response(fmt.Sprint(i), says("Done."))))
			}
		})
	}
	all.Wait()
	equal(t, "the requests that passed", passed.Load(), 5)
}

func TestOneBudgetHoldsHoweverRequestsAreJoined(t *testing.T) {
	for text, reason := range map[string]eventlog.StopReason{
		"budget: {turns: 2}":           eventlog.StopTurns,
		"budget: {tool_calls: 1}":      eventlog.StopToolCalls,
		"budget: {tokens: 220}":        eventlog.StopTokens,
		"budget: {time: 2ms}":          eventlog.StopTime,
		dear + "budget: {cost_usd: 2}": eventlog.StopCost,
	} {
		config := journal.Config{Policy: policyOf(text), OneBudget: true}
		r, c := newRig(t, config), &chat{api: traffic.Chat}
		r.ask(c.with(user("One.")), calls("ls"))
		r.ask(c.with(user("Two.")), calls("cat"))
		r.refuses(c.with(user("Three.")), reason)
		r.restart(config)
		r.ask(c.with(user("Three.")), says("Done."))
	}
}

func TestAMessageThatGrowsIsOneConversation(t *testing.T) {
	for _, ending := range []string{"", "\nWhat comes next?"} {
		r, c := newRig(t, journal.Config{Policy: policyOf("budget: {turns: 3}")}), &chat{api: traffic.Chat}
		text := "Question: where are the notes?"
		for i := range 3 {
			r.ask(c.with(user(text+ending)), says("Look."))
			text += fmt.Sprint("\nThought: Look.\nObservation: ", i)
		}
		r.refuses(c.with(user(text+ending)), eventlog.StopTurns)
		r.refuses(c.with(user(text+"\nAn error."+ending)), eventlog.StopTurns)
		r.ask(c.with(user("Question: where are the notes? Be quick."+ending)), says("Look."))
		r.finish(3, 1)
	}
}

func TestTrimmingAfterARefusalGivesNoNewBudget(t *testing.T) {
	r, c := newRig(t, journal.Config{Policy: policyOf("budget: {turns: 1}")}), &chat{api: traffic.Chat, steps: []step{user("One.")}}
	r.refuses(r.ask(c, says("Done.")).add(user("Two.")), eventlog.StopTurns)
	r.refuses(c.with(user("Two."), says("An error."), user("Three.")), eventlog.StopTurns)
	r.refuses(c.with(user("Three."), says("An error."), user("Four.")), eventlog.StopTurns)
	r.finish(1)
}
