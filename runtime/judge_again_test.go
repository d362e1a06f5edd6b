package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
)

const (
	sendOnce   = `{name: once, tool: send, when: 'calls.exists(c, c.tool == "send" && c.ok && c.args.n == args.n)', then: deny, message: Sent already.}`
	askToSend  = `{name: asks, tool: send, then: ask}`
	needsAYes  = `{name: confirm, tool: send, when: 'last_user_message != "go"', then: deny, message: Not confirmed.}`
	notAllowed = "not_run: The call was not run: the policy does not allow it."
)

var sends = call("send", `{"n":1}`)

func allowingBut(rules ...string) string {
	text := "default: allow\nrules:"
	for _, rule := range rules {
		text += "\n- " + rule
	}
	return text
}

func inOneReply(n int, reply runtime.Reply) runtime.Reply {
	return together(slices.Repeat([]runtime.Reply{reply}, n)...)
}

// findings has each of a backtest's findings as its call's place in the reply, and both verdicts.
func findings(result replay.Result) (texts []string) {
	for _, f := range result.Findings {
		texts = append(texts, fmt.Sprintf("%s %s>%s", f.Call[len(f.Call)-1:], f.Was, f.Now))
	}
	return texts
}

// eachWay runs a test with a tool that runs alone, and with one that is concurrent.
func eachWay(t *testing.T, test func(t *testing.T, options ...runtime.ToolOption)) {
	t.Run("in order", func(t *testing.T) { test(t) })
	t.Run("at once", func(t *testing.T) { test(t, runtime.Concurrent) })
}

func TestACallIsJudgedAgainstTheEarlierCallsOfItsReply(t *testing.T) {
	for name, rule := range map[string]string{
		"calls":  `calls.exists(c, c.tool == "send" && c.ok && c.args.n == args.n)`,
		"result": `calls.filter(c, c.?result.orValue("") == "done").size() > 0`,
		"called": `called("send")`,
		"count":  `count("s*") >= 1`,
		"usage":  `usage.tool_calls >= 1`,
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(t *testing.T, options ...runtime.ToolOption) {
				rules := allowingBut("{name: once, when: '" + rule + "', then: deny}")
				r := newRig(t, rules, inOneReply(3, sends), say("over"))
				r.add(r.tool("send", nil, options...))
				r.send(r.open())
				r.expectResults("ok", notAllowed, notAllowed)
				equal(t, "the calls charged", r.state().Counts().ToolCalls, 1)
				equal(t, "under its own policy", r.backtest(rules).Verdict, replay.Unchanged)
				equal(t, "without the rule", findings(r.backtest("default: allow")), []string{"2 deny>allow", "3 deny>allow"})

				lax := newRig(t, "default: allow", inOneReply(3, sends), say("over"))
				lax.add(lax.tool("send", nil, options...))
				lax.send(lax.open())
				equal(t, "a backtest", findings(lax.backtest(rules)), []string{"2 allow>deny", "3 allow>deny"})
			})
		})
	}
}

func TestACallThatWaitedForASiblingRunsIfThatFailed(t *testing.T) {
	r := newRig(t, allowingBut(sendOnce), inOneReply(3, sends), say("over"))
	var runs atomic.Int32
	r.add(r.tool("send", func(context.Context, runtime.Call) error {
		if runs.Add(1) == 1 {
			return errors.New("the bank is busy")
		}
		return nil
	}, runtime.Concurrent))
	r.send(r.open())
	r.expectResults("error", "ok", "not_run: Sent already.")
}

func TestConcurrentCallsThatNoRuleRelatesStillRunAtOnce(t *testing.T) {
	r := newRig(t, allowingBut(sendOnce), together(sends, call("send", `{"n":2}`), call("send", `{"n":3}`)), say("over"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("send", do, runtime.Concurrent))
	answer := r.sendInBackground(r.open(), "go")
	for range 3 {
		<-started
	}
	letThrough()
	must(answer())
	r.expectResults("ok", "ok", "ok")
}

func TestALookInTheSameReplyIsNoLook(t *testing.T) {
	r := newRig(t, allowingBut(`{name: look-first, tool: pay, when: '!called("look")', then: deny}`),
		together(call("look", "{}"), call("pay", "{}")), call("pay", "{}"), say("over"))
	r.send(r.open())
	r.expectResults("ok", notAllowed, "ok")
}

func TestApprovedCallsAreJudgedAgainstEachOther(t *testing.T) {
	eachWay(t, func(t *testing.T, options ...runtime.ToolOption) {
		r := newRig(t, allowingBut(sendOnce, askToSend), inOneReply(3, sends), say("over"))
		r.add(r.tool("send", nil, options...))
		rt := r.open()
		for _, pending := range slices.Backward(r.send(rt).Pending) {
			check(rt.Approve(t.Context(), "s", pending.Call))
			equal(t, "whether it rests", r.wait(rt).Status != projector.StatusRunning, true)
			rt = r.restart(rt)
		}
		r.expectResults("ok", "not_run: Sent already.", "not_run: Sent already.")
		equal(t, "without the rule", findings(r.backtest(allowingBut(askToSend))), []string{"2 deny>ask", "3 deny>ask"})
	})
}

func TestACallWaitsIfRefusingAHeldSiblingCouldForbidIt(t *testing.T) {
	r := newRig(t, allowingBut(`{name: once, tool: peek, when: 'called("peek") && !called("send")', then: deny}`, askToSend),
		together(sends, inOneReply(2, call("peek", "{}"))), say("over"))
	r.add(r.tool("send", nil, runtime.Concurrent), r.tool("peek", nil, runtime.Concurrent))
	rt := r.open()
	check(rt.Deny(t.Context(), "s", r.send(rt).Pending[0].Call))
	r.wait(rt)
	r.expectResults("refused", "ok", notAllowed)
}

func TestEveryMessageSinceTheReplyCountsAfterAnApproval(t *testing.T) {
	rules := allowingBut(needsAYes, askToSend)
	for own, want := range map[string]string{rules: "not_run: Not confirmed.", allowingBut(askToSend): "ok"} {
		r := newRig(t, own, sends, say("over"))
		r.add(r.tool("send", nil))
		rt := r.open()
		held := r.send(rt).Pending[0]
		check(rt.Post(t.Context(), "s", "do not send it"))
		check(rt.Post(t.Context(), "s", "go"))
		check(rt.Approve(t.Context(), "s", held.Call))
		r.wait(rt)
		r.expectResults(want)
		if own != rules {
			equal(t, "a backtest", findings(r.backtest(rules)), []string{"1 ask>deny"})
		}
	}
}

func TestAMessageStopsTheRestOfAReply(t *testing.T) {
	r := newRig(t, allowingBut(needsAYes), together(call("slow", "{}"), sends), say("over"))
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do), r.tool("send", nil))
	rt := r.open()
	check(rt.Post(t.Context(), "s", "go"))
	<-started
	check(rt.Post(t.Context(), "s", "wait"))
	letThrough()
	r.wait(rt)
	r.expectResults("ok", "not_run: Not confirmed.")
}

func TestAnApprovalDoesNotCoverAReasonThatTheUserGaveAfterIt(t *testing.T) {
	rules := allowingBut(`{name: doubts, when: 'args.n == 1 && last_user_message == "hmm"', then: ask}`, askToSend)
	for _, spokeFirst := range []bool{true, false} {
		r := newRig(t, rules, together(call("send", `{"n":2}`), sends), say("over"))
		r.add(r.tool("send", nil))
		rt := r.open()
		pending := r.send(rt).Pending
		steps := []func() error{func() error { return rt.Approve(t.Context(), "s", pending[1].Call) }, func() error { return rt.Post(t.Context(), "s", "hmm") }}
		if spokeFirst {
			slices.Reverse(steps)
		}
		check(errors.Join(steps[0](), steps[1](), rt.Approve(t.Context(), "s", pending[0].Call)))
		if result := r.wait(rt); !spokeFirst {
			equal(t, "what waits", result.Pending[0].Call+" "+result.Pending[0].Control, pending[1].Call+" rules.doubts")
			check(rt.Approve(t.Context(), "s", pending[1].Call))
			r.wait(rt)
		}
		r.expectResults("ok", "ok")
		equal(t, "under its own policy", r.backtest(rules).Verdict, replay.Unchanged)
	}
}

func TestAStandingApprovalDoesNotLiftAHoldThatASiblingBrings(t *testing.T) {
	r := newRig(t, allowingBut(`{name: second, tool: send, when: 'called("send")', then: ask}`, askToSend), inOneReply(2, sends), say("over"))
	r.add(r.tool("send", nil))
	rt := r.open()
	check(rt.Approve(t.Context(), "s", r.send(rt).Pending[0].Call, runtime.ForSession()))
	equal(t, "what holds the second", r.wait(rt).Pending[0].Control, "rules.second")
	r.expectRan("send")
}

func TestARuleThatCannotBeEvaluatedHidesNoLaterDenial(t *testing.T) {
	for then, want := range map[string]eventlog.Verdict{"ask": eventlog.VerdictDeny, "deny": eventlog.VerdictDeny, "allow": eventlog.VerdictAsk} {
		r := newRig(t, allowingBut("{name: large, when: 'args.amount > 200', then: "+then+"}", "{name: never, tool: pay, then: deny}"), call("pay", "{}"), say("over"))
		r.send(r.open())
		equal(t, "the verdict after a rule to "+then, recorded[*eventlog.Ruled](r)[0].Verdict, want)
	}
}

func TestACallWaitsIfAnUnknownOutcomeCouldForbidIt(t *testing.T) {
	const once = `{name: once, tool: send, when: 'calls.exists(c, c.tool == "send" && c.ok && int(c.args.n) % 10 == int(args.n) % 10)', then: deny}`
	r := newRig(t, allowingBut(once), together(sends, call("send", `{"n":2}`), call("send", `{"n":11}`)), say("over"))
	var runs atomic.Int32
	r.add(r.tool("send", func(context.Context, runtime.Call) error {
		if runs.Add(1) == 1 {
			return runtime.ErrInDoubt
		}
		return nil
	}))
	rt := r.open()
	check(rt.Resolve(t.Context(), "s", r.send(rt).Pending[0].Call, eventlog.OutcomeUnknown))
	held := r.wait(rt).Pending[0]
	equal(t, "what waits", held.Args+" "+held.Control, `{"n":11} rules.once`)
	r.expectRan("send", "send")
}

func TestLoopsAreSeenWithinAReply(t *testing.T) {
	other := call("send", `{"n":2}`)
	for drift, c := range map[string]struct {
		reply runtime.Reply
		want  []string
	}{
		"repeat: {count: 3, then: [remind, block, stop]}": {inOneReply(6, sends), []string{"3 allow>remind", "4 allow>block", "5 allow>stop"}},
		"cycle: {count: 2, then: [stop]}":                 {together(sends, other, sends, other), []string{"4 allow>stop"}},
	} {
		eachWay(t, func(t *testing.T, options ...runtime.ToolOption) {
			rules := "{default: allow, drift: {" + drift + "}}"
			r, lax := newRig(t, rules, c.reply), newRig(t, "default: allow", c.reply, say("over"))
			r.add(r.tool("send", nil, options...))
			equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopDrift)
			r.expectRan("send", "send", "send")
			equal(t, "under its own policy", r.backtest(rules).Verdict, replay.Unchanged)

			lax.add(lax.tool("send", nil, options...))
			lax.send(lax.open())
			equal(t, "a backtest", findings(lax.backtest(rules))[:len(c.want)], c.want)
		})
	}
}

func TestALaterCallThatRunsFirstHidesNoLoop(t *testing.T) {
	r := newRig(t, allowingBut(askToSend)+"\ndrift: {repeat: {count: 2, then: [block]}}", together(sends, sends, call("peek", "{}")), say("over"))
	r.add(r.tool("send", nil, runtime.Concurrent), r.tool("peek", nil, runtime.Concurrent))
	rt := r.open()
	for _, pending := range r.send(rt).Pending {
		check(rt.Approve(t.Context(), "s", pending.Call))
	}
	r.wait(rt)
	r.expectResults("ok", "not_run: This send call has just been made", "ok")
}

func TestEqualCallsWithNewResultsAreNoLoop(t *testing.T) {
	eachWay(t, func(t *testing.T, options ...runtime.ToolOption) {
		r := newRig(t, "{default: allow, drift: {repeat: {count: 3, then: [stop]}}}", inOneReply(5, call("roll", "{}")), say("over"))
		var rolls atomic.Int32
		r.add(runtime.Func("roll", "", func(context.Context, runtime.Call, anyArgs) (int32, error) { return rolls.Add(1), nil }, options...))
		r.send(r.open())
		r.expectResults("ok", "ok", "ok", "ok", "ok")
	})
}

func TestFailuresStopAReplyPartWay(t *testing.T) {
	r := newRig(t, "{default: allow, drift: {failures: {count: 2, then: [stop]}}}", together(inOneReply(2, call("fail", "{}")), call("pay", "{}")))
	r.add(r.tool("fail", func(context.Context, runtime.Call) error { return errors.New("no") }))
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopDrift)
	r.expectRan("fail", "fail")
}

func TestFailuresAreCountedAnewFromTheCallThatWasBlocked(t *testing.T) {
	const rules = "{default: allow, drift: {failures: {count: 2, then: [block]}}}"
	fails, pays := call("fail", "{}"), call("pay", "{}")
	r := newRig(t, rules, together(fails, fails, pays, fails, pays, pays), say("over"))
	r.add(r.tool("fail", func(context.Context, runtime.Call) error { return errors.New("no") }))
	r.send(r.open())
	r.expectResults("error", "error", "not_run: Your last 2 calls failed", "error", "not_run: Your last 2 calls failed", "ok")
	equal(t, "under its own policy", r.backtest(rules).Verdict, replay.Unchanged)
}

// withClock gives the rig a clock that moves only when it is told to.
func (r *rig) withClock() (pass func(time.Duration)) {
	passed := new(atomic.Int64)
	r.options = append(r.options, runtime.WithClock(func() time.Time { return time.Unix(1.8e9, passed.Load()) }))
	return func(d time.Duration) { passed.Add(int64(d)) }
}

func TestTheTimeBudgetIsKeptBetweenTheCallsOfAReply(t *testing.T) {
	r := newRig(t, "{default: allow, budget: {time: 90s}}", inOneReply(5, call("slow", "{}")))
	pass := r.withClock()
	r.add(r.tool("slow", func(context.Context, runtime.Call) error { pass(time.Minute); return nil }))
	equal(t, "the reason", r.send(r.open()).StopReason, eventlog.StopTime)
	r.expectRan("slow", "slow")
	equal(t, "the calls charged", r.state().Counts().ToolCalls, 2)
}

func TestABudgetSaysWhichOfItsCallsDidNotRun(t *testing.T) {
	r := newRig(t, "{default: allow, budget: {tool_calls: 2}}", inOneReply(3, call("pay", "{}")))
	equal(t, "the detail", r.send(r.open()).Detail, "Used 2 tool calls of a budget of 2 tool calls. That counts 2 calls of the last reply, which did not run either.")
	r.expectRan()
}

func TestADeadlineHoldsAfterAnApproval(t *testing.T) {
	r := newRig(t, "{default: ask, drift: {scope: {time: 1h, then: block}}}", call("pay", "{}"), say("over"))
	pass := r.withClock()
	rt := r.open()
	held := r.send(rt).Pending[0]
	pass(2 * time.Hour)
	check(rt.Approve(t.Context(), "s", held.Call))
	r.wait(rt)
	r.expectResults("not_run: This task was to take at most 1h")
}

func TestABacktestComparesTheVerdictsThatStandInTheEnd(t *testing.T) {
	const neverAfterOne = `{name: other, tool: send, when: 'has(args.n)', then: deny, message: Sent already.}`
	onlyOne := allowingBut(`{name: once, tool: send, when: 'called("send")', then: deny, message: Sent already.}`)
	for own, candidate := range map[string]string{onlyOne: allowingBut(neverAfterOne), allowingBut(neverAfterOne): onlyOne} {
		r := newRig(t, own, together(call("send", "{}"), sends), say("over"))
		r.add(r.tool("send", nil))
		r.send(r.open())
		r.expectResults("ok", "not_run: Sent already.")
		equal(t, "the findings", findings(r.backtest(candidate)), nil)
	}
}
