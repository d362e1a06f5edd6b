package drift

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/backoff"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/runtime"
)

const (
	defaultRetryWithin = 10 * time.Minute
	// fewAttempts is how often a question is tried if waiting is of no use, or if its failed attempts cost money.
	fewAttempts = 3
	// noticeEvery keeps concurrent questions from each reporting the same outage.
	noticeEvery = 20 * time.Second
)

// health is what a replay has learned of one model.
type health struct {
	reached bool // the model's server has answered, if only with an error
	down    bool // a question has run out of time to retry, and none has been answered since
	noticed time.Time
}

// askWithRetries asks a question, and retries after a transient fault for long enough to outlast an overload.
func (a *asker) askWithRetries(ctx context.Context, q question) (runtime.Reply, error) {
	var deadline time.Time
	h, brokenOff := &a.health[q.role], 0
	for attempt := 1; ; attempt++ {
		reply, wrote, err := a.attempt(ctx, q)
		fault, _ := errors.AsType[*runtime.ModelError](err)
		if err == nil {
			a.locked(func() { h.reached, h.down = true, false })
		}
		if fault == nil || fault.Fault != eventlog.FaultTransient {
			return reply, err
		}
		if attempt == 1 {
			deadline = time.Now().Add(cmp.Or(a.RetryWithin, defaultRetryWithin))
		}
		if wrote || fault.CallTokens > 0 {
			brokenOff++
		}
		wait := backoff.Jittered(backoff.After(attempt, backoff.First), fault.RetryAfter, rand.N[byte](255))
		var worthWaiting bool
		a.locked(func() {
			h.reached = h.reached || !fault.Unreachable
			h.down = h.down || time.Now().Add(wait).After(deadline)
			worthWaiting = h.reached && !h.down
		})
		if brokenOff == fewAttempts || !worthWaiting && (attempt >= fewAttempts || fault.RetryAfter > 0) {
			return reply, err
		}
		if attempt >= fewAttempts || fault.RetryAfter > 0 {
			a.notice(q.role, err, wait)
		}
		if sleep.For(ctx, wait) != nil {
			return reply, err
		}
	}
}

func (a *asker) notice(as role, err error, wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if h, model := &a.health[as], a.models()[as]; a.Waiting != nil && time.Since(h.noticed) >= noticeEvery {
		h.noticed = time.Now()
		a.Waiting(model.Name(), masked(model, err.Error()), wait)
	}
}
