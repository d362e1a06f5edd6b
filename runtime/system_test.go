package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// crowd notes the most that were ever in it.
type crowd struct {
	mu        sync.Mutex
	now, most int
}

func (c *crowd) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += n
	c.most = max(c.most, c.now)
}

func (c *crowd) visit() {
	c.add(1)
	time.Sleep(time.Millisecond)
	c.add(-1)
}

func isThrottled(s *projector.State) bool {
	by, _ := folded(s).Throttled()
	return by != nil
}

func (r *rig) backtestAll(candidate *replay.Candidate) (findings []string) {
	reports, _, err := replay.Run(r.Context(), source.FromLog(r.log, "log"), replay.Options{Candidates: []*replay.Candidate{candidate}})
	for _, result := range must(reports, err)[0].Sessions {
		for _, f := range described(result.Findings) {
			findings = append(findings, result.ID+" "+f)
		}
	}
	slices.Sort(findings)
	return findings
}

func TestSessionsAndCallsAtOnceAreLimitedAndAllFinish(t *testing.T) {
	r := newRig(t, allowAll+"\nsystem: {sessions: 5, model_calls: 2, tool_calls: 3}")
	r.live = true
	var sessions, modelCalls, toolCalls crowd
	r.add(r.tool("fetch", func(context.Context, runtime.Call) error { toolCalls.visit(); return nil }, runtime.Read, runtime.Concurrent))
	r.agent.Model = runtimetest.ModelFunc(func(_ context.Context, request runtime.Request) (runtime.Reply, error) {
		sessions.add(map[int]int{1: 1, 4: -1}[request.Turn])
		modelCalls.visit()
		if request.Turn == 4 {
			return say("done"), nil
		}
		return together(slices.Repeat([]runtime.Reply{call("fetch", "{}")}, 4)...), nil
	})
	rt := r.open()
	var senders sync.WaitGroup
	for i := range 20 {
		senders.Go(func() { equal(t, "answer", must(rt.Send(t.Context(), fmt.Sprint(i), "go")).Text, "done") })
	}
	senders.Wait()
	if sessions.most > 5 || modelCalls.most > 2 || toolCalls.most > 3 || r.count("fetch") != 240 {
		t.Errorf("at once: %d sessions, %d model calls, %d tool calls; %d fetches", sessions.most, modelCalls.most, toolCalls.most, r.count("fetch"))
	}
	equal(t, "under their own policy", r.backtestAll(replay.Edited()), nil)
}

// occupied has another session hold the one place for a tool call, until it is let through.
func occupied(t *testing.T, limits string, options ...runtime.Option) (r *rig, rt *runtime.Runtime, letThrough func()) {
	r = newRig(t, allowAll+"\nsystem: {tool_calls: 1"+limits+"}")
	r.options = options
	do, started, letThrough := gatedTool()
	r.add(r.tool("slow", do, runtime.Read))
	r.agent.Model = runtimetest.ModelFunc(func(ctx context.Context, request runtime.Request) (runtime.Reply, error) {
		return runtimetest.Script(call(map[string]string{"s": "pay", "other": "slow"}[request.Session], "{}"), say("done"))(ctx, request)
	})
	r.agent.Hooks.BeforeTool = func(context.Context, runtime.Call) error { return nil }
	rt = r.open()
	check(rt.Post(t.Context(), "other", "go"))
	<-started
	return r, rt, letThrough
}

func TestAWaitIsRecordedAndLeavesNothingInDoubt(t *testing.T) {
	r, rt, letThrough := occupied(t, "")
	must(r.started(rt))
	r.awaitState(isThrottled)
	check(rt.Pause(t.Context(), "s"))
	equal(t, "a pause lands at once", r.wait(rt).Status, projector.StatusPaused)
	check(rt.Resume(t.Context(), "s"))
	letThrough()
	equal(t, "answer", r.wait(rt).Text, "done")
	r.holds(fmt.Sprint(r.kinds()), "throttled admitted ruled check_asked checked call_started")
	must(rt.Wait(t.Context(), "other"))
	equal(t, "with more room", r.backtestAll(replay.Edited(must(policy.Set("system.tool_calls", "2")))),
		[]string{"s 1 system.tool_calls wait>allow exact", "s 1 system.tool_calls wait>allow shadow"})
	equal(t, "with no limit", len(r.backtestAll(replay.Edited(policy.Without("system")))), 2)

	r, rt, letThrough = occupied(t, "")
	must(r.started(rt))
	r.awaitState(isThrottled)
	check(rt.Close())
	letThrough()
	equal(t, "after a restart", r.wait(r.open()).Text, "done")
	r.expectResults("ok")
}

func TestASessionThatHasWaitedTooLongIsRefusedAndCanBeResumed(t *testing.T) {
	r, rt, letThrough := occupied(t, ", wait: 20ms")
	result := r.send(rt)
	equal(t, "reason", result.StopReason, eventlog.StopSystemLimit)
	r.holds(result.Detail, "1 tool call at once")
	r.expectResults("not_run")
	letThrough()
	check(rt.Resume(t.Context(), "s"))
	equal(t, "answer", r.wait(rt).Text, "done")
	equal(t, "with no bound on the wait", r.backtestAll(replay.Edited(policy.Without("system.wait"))), []string{"s 1 system.tool_calls refuse>wait exact"})
}

func TestWhatHasWaitedPassesItsGateAgain(t *testing.T) {
	var late atomic.Bool
	r, rt, letThrough := occupied(t, "", runtime.WithClock(func() time.Time { return time.Now().Add(map[bool]time.Duration{true: 2 * time.Hour}[late.Load()]) }))
	must(r.started(rt))
	r.awaitState(isThrottled)
	check(rt.Amend(t.Context(), "s", []policy.Edit{must(policy.Set("drift.scope", "{time: 1h, then: block}"))}))
	late.Store(true)
	letThrough()
	r.wait(rt)
	r.expectResults("not_run: This task was to take at most 1h")
}

func TestASessionIsNotRefusedForItsOwnCalls(t *testing.T) {
	r := newRig(t, allowAll+"\nsystem: {tool_calls: 1, wait: 0s}", together(call("fetch", "{}"), call("fetch", "{}")), say("done"))
	r.add(r.tool("fetch", nil, runtime.Read, runtime.Concurrent))
	equal(t, "answer", r.send(r.open()).Text, "done")
}

func TestRatesSpaceRequestsByTheirRecordedTimes(t *testing.T) {
	for _, limit := range []string{"requests: 1", "tokens: 1000"} {
		r := newRig(t, allowAll+"\nsystem: {rates: {'script*': {"+limit+", per: 40ms}, other: {requests: 1, per: 1h}}}")
		r.live = true
		r.working(4, each(0)).turn = func(n int) runtime.Reply {
			return runtimetest.Using(1000, 10, map[bool]runtime.Reply{true: say("done"), false: call("look", "{}")}[n == 5])
		}
		r.send(r.open())
		var asked []eventlog.Time
		for e, err := range eventlog.Events(r.log.Read(t.Context(), "s", 0)) {
			if _, ok := must(e, err).Body.(*eventlog.ModelAsked); ok {
				asked = append(asked, e.At)
			}
		}
		if took := asked[4].Sub(asked[0]).Duration(); took < 159*time.Millisecond {
			t.Errorf("%s: five requests were made within %s", limit, took)
		}
	}
}

func TestThePeriodsCostHoldsAcrossSessionsAndRestarts(t *testing.T) {
	const prices = allowAll + "\nprices: {scripted: {input: 1000, output: 0}}"
	const limited = prices + "\nsystem: {cost: {usd: 2.5, per: 24h}}"
	var now atomic.Int64
	now.Store(time.Date(2026, 3, 1, 23, 0, 0, 0, time.UTC).Unix())
	start := func(rules string) *rig {
		r := newRig(t, rules, runtimetest.Using(1000, 0, say("done")))
		r.options = []runtime.Option{runtime.WithClock(func() time.Time { return time.Unix(now.Add(1), 0) })}
		return r
	}
	r, text := start(limited), filler(0, 800)
	rt := r.open()
	equal(t, "first", must(rt.Send(t.Context(), "a", text)).Text, "done")
	rt = r.restart(rt)
	equal(t, "second", must(rt.Send(t.Context(), "b", text)).Text, "done")
	check(rt.Fork(t.Context(), "b", 1, "copy"))
	rt = r.restart(rt)
	result := must(rt.Send(t.Context(), "s", text))
	equal(t, "third", fmt.Sprint(result.StopReason, recorded[*eventlog.Throttled](r)[0].Refused), "system_limittrue")
	r.holds(result.Detail, "used $2 of $2.5")
	now.Add(3600)
	check(rt.Resume(t.Context(), "s"))
	equal(t, "the next day", r.wait(rt).Text, "done")

	r = start(prices)
	rt = r.open()
	for _, id := range []string{"a", "b", "c", "d"} {
		must(rt.Send(t.Context(), id, text))
	}
	equal(t, "backtest", r.backtestAll(replay.Under(policy.MustParse(limited))), []string{"c 1 system.cost allow>refuse exact", "d 1 system.cost allow>refuse shadow"})

	equal(t, "without prices", r.backtestAll(replay.Under(policy.MustParse(allowAll+"\nsystem: {cost: {usd: 9, per: 1h}}"))), nil)
	equal(t, "once another session would have stopped", r.backtestAll(replay.Under(policy.MustParse(limited + "\nrules: [{name: r, then: stop}]\nbudget: {turns: 0}")))[2:4],
		[]string{"c 1 budget.turns allow>stop exact", "c 1 system.cost allow>refuse shadow"})

	r = start(allowAll + "\nsystem: {cost: {usd: 9, per: 1h}}")
	r.holds(r.send(r.open()).Detail, "cannot be kept", "no prices")
}
