package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// failing fails its first n requests, and then answers with its name.
type failing struct {
	name  string
	n     int32
	err   runtime.ModelError
	asked atomic.Int32
}

func failsWith(fault eventlog.Fault, n int32) *failing {
	return &failing{name: "scripted", n: n, err: runtime.ModelError{Fault: fault, Err: errors.New("status 5xx")}}
}

func (m *failing) Name() string { return m.name }

func (m *failing) Reply(context.Context, runtime.Request, func(runtime.Delta)) (runtime.Reply, error) {
	if m.asked.Add(1) <= m.n {
		return runtime.Reply{}, &m.err
	}
	return say(m.name), nil
}

const retries = allowAll + "\nretry: {attempts: 4, backoff: 1ms}"

func TestEachClassOfFaultEndsForItsOwnReasonAndCanBeResumed(t *testing.T) {
	for _, c := range []struct {
		rules  string
		fault  eventlog.Fault
		asked  int32
		reason eventlog.StopReason
		gaveUp string
	}{
		{retries, eventlog.FaultTransient, 4, eventlog.StopModelUnavailable, "4 attempts in 0s: retry.attempts allows no more"},
		{allowAll, eventlog.FaultTransient, 1, eventlog.StopModelUnavailable, ""},
		{allowAll + "\nretry: {attempts: 9, within: 1s, backoff: 2s}", eventlog.FaultTransient, 1, eventlog.StopModelUnavailable,
			"1 attempt in 0s: retry.within allows no more"},
		{retries, eventlog.FaultAuth, 1, eventlog.StopModelAuth, ""},
		{retries, eventlog.FaultQuota, 1, eventlog.StopModelQuota, ""},
		{retries, eventlog.FaultTooLong, 1, eventlog.StopContextTooLong, ""},
		{retries, eventlog.FaultRequest, 1, eventlog.StopModelError, ""},
	} {
		r, model := newRig(t, c.rules), failsWith(c.fault, c.asked)
		r.agent.Model = model
		r.options = append(r.options, runtime.WithClock(eventlog.Time(1.8e15).Time))
		rt, detail := r.open(), "status 5xx"
		if c.gaveUp != "" {
			detail = "Gave up on scripted after " + c.gaveUp + ". The last error: " + detail
		}
		result := r.send(rt)
		equal(t, "result", fmt.Sprint(result.Status, result.StopReason, result.Detail), fmt.Sprint("failed", c.reason, detail))
		equal(t, "attempts in the log", len(recorded[*eventlog.ModelFailed](r)), int(c.asked))
		check(rt.Resume(t.Context(), "s"))
		r.wait(rt)
		equal(t, "history", r.history(), []string{"user: go", "assistant: scripted"})
	}
}

func TestRetriesBackOffAndHeedTheProvider(t *testing.T) {
	const start = eventlog.Time(1.8e15)
	for _, asks := range []time.Duration{0, 20 * time.Millisecond} {
		r, model := newRig(t, retries), failsWith(eventlog.FaultTransient, 3)
		r.agent.Model, model.err.RetryAfter = model, asks
		r.options = append(r.options, runtime.WithClock(start.Time))
		equal(t, "answer", r.send(r.open()).Text, "scripted")
		last := start
		for i, retried := range recorded[*eventlog.Retried](r) {
			wait, backoff := retried.Until.Sub(last).Duration(), time.Millisecond<<i
			if wait < max(asks, backoff*3/4) || wait > asks+backoff {
				t.Errorf("wait %d is %s, where the provider asked for %s", i+1, wait, asks)
			}
			last = retried.Until
		}
		stricter := replay.Backtest("s", eventlog.Events(r.log.Read(t.Context(), "s", 0)), replay.Edited(must(policy.Set("retry.attempts", "2"))))
		equal(t, "a backtest with fewer attempts", stricter.Findings[0].Was+" "+stricter.Findings[0].Now, "retry stop")
	}
}

func TestEveryAttemptPassesTheBudget(t *testing.T) {
	r := newRig(t, retries+"\nbudget: {model_calls: 2}")
	r.agent.Model = failsWith(eventlog.FaultTransient, 9)
	equal(t, "reason", r.send(r.open()).StopReason, eventlog.StopModelCalls)
}

func TestAWaitToRetryCanBeCancelledAndOutlivesARestart(t *testing.T) {
	r, model := newRig(t, allowAll+"\nretry: {attempts: 2, backoff: 1h}"), failsWith(eventlog.FaultTransient, 1)
	r.agent.Model = model
	rt := r.open()
	answer := r.sendInBackground(rt, "go")
	r.awaitState(func(s *projector.State) bool { return folded(s).Deadline() != 0 })
	rt = r.restart(rt)
	_, _ = answer()
	check(rt.Cancel(t.Context(), "s"))
	equal(t, "reason and attempts", fmt.Sprint(r.wait(rt).StopReason, model.asked.Load()), "cancelled1")
}

func TestAnOpenBreakerSendsSessionsStraightToTheFallback(t *testing.T) {
	r, first := newRig(t, allowAll+"\nretry: {attempts: 2, backoff: 1ms, breaker: {failures: 3, cooldown: 1h}}"), failsWith(eventlog.FaultTransient, 99)
	r.agent.Model, r.agent.Fallback = first, &failing{name: "scripted spare"}
	rt := r.open()
	for _, asked := range []int32{2, 3, 3} {
		equal(t, "answer and attempts", fmt.Sprint(r.send(rt).Text, first.asked.Load()), fmt.Sprint("scripted spare", asked))
	}
}

func TestAReplyThatTheModelPausedGoesOnAFewTimes(t *testing.T) {
	part := say("part")
	part.Finish = eventlog.FinishPaused
	r := newRig(t, allowAll)
	_, adapters := strictServer(t, func(request modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: map[bool]runtime.Reply{true: say("whole"), false: part}[request.N == 2]}
	})
	r.agent.Model, r.live = adapters[0], true
	rt := r.open()
	equal(t, "answer", r.send(rt).Text, "whole")
	endless := r.send(rt)
	equal(t, "reason and turns", fmt.Sprint(endless.StopReason, endless.Turns), "model_error19")
}
