package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

const forever = 1000 * time.Hour

// outage is a model that fails until some time has passed, and then answers with its name.
type outage struct {
	name  string
	began time.Time
	lasts time.Duration
	err   runtime.ModelError

	mu    sync.Mutex
	calls []time.Duration // since it began
}

func overloaded(name string, lasts time.Duration) *outage {
	return &outage{name: name, began: time.Now(), lasts: lasts, err: runtime.ModelError{Fault: eventlog.FaultTransient, Err: errors.New("HTTP 529")}}
}

func refusingConnections(name string, lasts time.Duration) *outage {
	m := overloaded(name, lasts)
	m.err.Unreachable, m.err.Err = true, errors.New("connection refused")
	return m
}

func (m *outage) Name() string { return m.name }

func (m *outage) Reply(context.Context, runtime.Request, func(runtime.Delta)) (runtime.Reply, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls = append(m.calls, time.Since(m.began))
	if time.Since(m.began) < m.lasts {
		return runtime.Reply{}, &m.err
	}
	return say(m.name), nil
}

func (r *rig) expectBetween(what string, got, least, most time.Duration) {
	r.Helper()
	if got < least || got > most {
		r.Errorf("%s: %s, want %s to %s", what, got, least, most)
	}
}

func TestTheShippedPolicyOutlastsMinutesOfOverload(t *testing.T) {
	inFakeTime(t, policy.Shipped(), func(r *rig) {
		model := overloaded("m", 9*time.Minute)
		r.agent.Model = model
		result := r.send(r.open())
		equal(r.T, "answer and turns", fmt.Sprint(result.Text, result.Turns), "m1")
		r.expectBetween("the first wait", model.calls[1], 375*time.Millisecond, 500*time.Millisecond)
		for i := 7; i < len(model.calls); i++ {
			r.expectBetween("a late wait", model.calls[i]-model.calls[i-1], 22500*time.Millisecond, 30*time.Second)
		}
		equal(r.T, "refusals by the breaker of a lone session", len(recorded[*eventlog.ModelFailed](r)), len(model.calls)-1)
		equal(r.T, "when it would give up", recorded[*eventlog.Retried](r)[0].GivesUp, eventlog.At(model.began.Add(10*time.Minute)))
	})
}

func TestASessionGivesUpAtTheFirstLimitAndSaysWhich(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for _, c := range []struct {
		retry             string
		asks, least, most time.Duration
		says              string
	}{
		{"{within: 10m}", 0, 10*minute - second/2, 10 * minute, "in 10m0s: retry.within allows no more. The last error: HTTP 529"},
		{"{within: 1m, attempts: 100}", 0, minute - second/2, minute, "retry.within allows no more"},
		{"{within: 2m, attempts: 5}", 0, 5 * second, 8 * second, "retry.attempts allows no more"},
		{"{attempts: 3}", 20 * minute, 40 * minute, 40*minute + second, "Gave up on m after 3 attempts in 40m0s"},
		{"{within: 10m}", 4 * minute, 8 * minute, 8*minute + second, "a wait of 4m0s, which is more than retry.within leaves"},
		{"{within: 9h}", 2 * time.Hour, 0, 0, "after 1 attempt in 0s: the provider asks for a wait of 2h0m0s."},
		{"{within: 10m}", 24 * time.Hour, 0, 0, "quota for the day"},
		{"{within: 5m, breaker: {failures: 1, cooldown: 1h}}", 0, 5 * minute, 5 * minute, "1 attempt in 5m0s: retry.within allows no more. The last error: HTTP 529"},
		{"{attempts: 3, breaker: {failures: 1, cooldown: 1m}}", 0, 2 * minute, 2*minute + second, "after 3 attempts"},
		{"{attempts: 3, breaker: {failures: 1, cooldown: 9h}}", 0, time.Hour, time.Hour, "its breaker stayed open"},
	} {
		inFakeTime(t, allowAll+"\nretry: "+c.retry, func(r *rig) {
			model := overloaded("m", forever)
			r.agent.Model, model.err.RetryAfter = model, c.asks
			rt := r.open()
			result := r.send(rt)
			r.expectBetween(c.retry, time.Since(model.began), c.least, c.most)
			equal(r.T, "reason", result.StopReason, eventlog.StopModelUnavailable)
			r.holds(result.Detail, c.says)
			model.lasts = 0
			time.Sleep(9 * time.Hour) // the longest cooldown
			check(rt.Resume(r.Context(), "s"))
			equal(r.T, "answer once resumed", r.wait(rt).Text, "m")
		})
	}
}

func TestSessionsThatShareABreakerAllOutlastAnOutage(t *testing.T) {
	inFakeTime(t, allowAll+"\nbudget: {model_calls: 20}\nretry: {within: 10m, attempts: 20, breaker: {failures: 10, cooldown: 20s}}", func(r *rig) {
		model := overloaded("m", 6*time.Minute)
		r.agent.Model = model
		rt := r.open()
		var senders sync.WaitGroup
		for _, session := range []string{"s", "t", "u", "v", "w", "x", "y", "z", "a", "b", "c", "d"} {
			senders.Go(func() { equal(r.T, "answer", must(rt.Send(r.Context(), session, "go")).Text, "m") })
		}
		senders.Wait()
		r.expectBetween("the last answer", time.Since(model.began), 6*time.Minute, 7*time.Minute)
		if len(model.calls) > 12+18+12 { // each session's first and last, and one for each cooldown
			r.Errorf("the model was called %d times", len(model.calls))
		}
	})
}

func TestAFallbackIsTriedSoonAndAnOutageOfBothIsOutlasted(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for _, c := range []struct {
		first, spare time.Duration
		spareFault   eventlog.Fault
		answer       string
		by           time.Duration
	}{
		{forever, 0, eventlog.FaultTransient, "spare", 10 * second},
		{forever, 6 * minute, eventlog.FaultTransient, "spare", 6*minute + 30*second},
		{6 * minute, forever, eventlog.FaultTransient, "first", 6*minute + 30*second},
		{6 * minute, forever, eventlog.FaultAuth, "first", 6*minute + 30*second},
		{6 * minute, forever, eventlog.FaultRequest, "first", 6*minute + 30*second},
		{forever, forever, eventlog.FaultTransient, "", 10*minute + 10*second},
	} {
		inFakeTime(t, policy.Shipped(), func(r *rig) {
			first, spare := overloaded("first", c.first), overloaded("spare", c.spare)
			r.agent.Model, r.agent.Fallback, spare.err.Fault = first, spare, c.spareFault
			result := r.send(r.open())
			equal(r.T, "answer", result.Text, c.answer)
			r.expectBetween("the fallback's first call", spare.calls[0], 5*second, 10*second)
			r.expectBetween("the end", time.Since(first.began), min(c.first, c.spare, 10*minute), c.by)
			if c.answer == "" {
				r.holds(result.Detail, "Gave up on first after", "Gave up on spare after")
			}
		})
	}
}

func TestOnlyAServerThatWasOnceThereIsWaitedFor(t *testing.T) {
	inFakeTime(t, policy.Shipped(), func(r *rig) {
		model := refusingConnections("m", forever)
		r.agent.Model = model
		rt := r.open()
		for range 4 { // enough to open the breaker, if these counted
			began := time.Now()
			r.holds(r.send(rt).Detail, "never reached", "connection refused")
			r.expectBetween("a server that was never there", time.Since(began), 2*time.Second, 3*time.Second)
		}
		model.lasts = 0
		equal(r.T, "answer", r.send(rt).Text, "m")
		model.lasts = time.Since(model.began) + 5*time.Minute
		equal(r.T, "a new session of a runtime that has had replies", must(rt.Send(r.Context(), "t", "go")).Text, "m")
		model.lasts = time.Since(model.began) + 5*time.Minute
		equal(r.T, "a new runtime of a session that has had replies", r.send(r.restart(rt)).Status, "completed")
	})
	inFakeTime(t, policy.Shipped(), func(r *rig) {
		r.agent.Model, r.agent.Fallback = overloaded("first", 5*time.Minute), refusingConnections("spare", forever)
		equal(r.T, "beside a fallback that is not there", r.send(r.open()).Text, "first")
	})
}

func TestTimeInWhichASessionCouldNotTryDoesNotCount(t *testing.T) {
	for _, paused := range []bool{false, true} {
		inFakeTime(t, policy.Shipped(), func(r *rig) {
			r.agent.Model = overloaded("m", time.Hour+7*time.Minute)
			rt := r.open()
			answer := r.sendInBackground(rt, "go")
			time.Sleep(2 * time.Minute)
			if paused {
				check(rt.Pause(r.Context(), "s"))
				equal(r.T, "status", must(answer()).Status, "paused")
			}
			check(rt.Close())
			_, _ = answer()
			time.Sleep(time.Hour)
			rt = r.open()
			if paused {
				check(rt.Resume(r.Context(), "s"))
			}
			equal(r.T, "answer", r.wait(rt).Text, "m")
		})
	}
}

func TestAnOutageCostsASessionNoContext(t *testing.T) {
	for _, strategy := range []string{"summarize", "reset"} {
		inFakeTime(t, windowed(strategy)+"\nretry: {within: 10m}", func(r *rig) {
			w, model := r.working(30, each(300)), overloaded("m", 15*time.Minute)
			usual := w.auxCall
			w.auxCall = func(request runtime.Request) (runtime.Reply, error) {
				if _, err := model.Reply(r.Context(), request, nil); err != nil {
					return runtime.Reply{}, err
				}
				return usual(request)
			}
			rt := r.open()
			equal(r.T, "reason and compactions", fmt.Sprint(r.send(rt).StopReason, len(recorded[*eventlog.Compacted](r))), "model_unavailable0")
			check(rt.Resume(r.Context(), "s"))
			equal(r.T, "answer and methods", fmt.Sprint(r.wait(rt).Text, r.methods()), "done["+strategy+"]")
		})
	}
}

func TestWaitingUsesNoTurnsAndNoTime(t *testing.T) {
	inFakeTime(t, allowAll+"\nbudget: {turns: 1, time: 1s}\nretry: {within: 10m}", func(r *rig) {
		r.agent.Model = overloaded("m", 5*time.Minute)
		equal(r.T, "answer", r.send(r.open()).Text, "m")
	})
}
