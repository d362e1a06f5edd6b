package effect

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

// Breakers are the circuit breakers of an agent's models. Sessions whose policies agree on the thresholds share a
// breaker. A breaker is no part of any session's state, so an open one reaches the log as an input: a failed model
// call.
//
// The zero value is ready to use.
type Breakers struct {
	mu  sync.Mutex
	all map[breakerKey]*breaker
}

type breakerKey struct {
	model    modelRole
	failures int
	cooldown time.Duration
}

// breaker stops the calls to a model that keeps failing. The nil breaker never opens.
type breaker struct {
	breakerKey
	circuit *gobreaker.CircuitBreaker[eventlog.ModelReplied]
	opened  atomic.Pointer[time.Time]
}

// get returns nil if the policy has no breaker.
func (bs *Breakers) get(model modelRole, p *controls.Policy) *breaker {
	key := breakerKey{model: model}
	if key.failures, key.cooldown = p.Breaker(); key.failures == 0 {
		return nil
	}
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.all == nil {
		bs.all = map[breakerKey]*breaker{}
	}
	if bs.all[key] == nil {
		bs.all[key] = newBreaker(key)
	}
	return bs.all[key]
}

func newBreaker(key breakerKey) *breaker {
	b := &breaker{breakerKey: key}
	b.circuit = gobreaker.NewCircuitBreaker[eventlog.ModelReplied](gobreaker.Settings{
		Timeout:     key.cooldown,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= key.failures },
		// Other errors say nothing of the model's health. Sessions would wait for a breaker that a mistyped URL had opened.
		IsExcluded: func(err error) bool {
			classed, ok := errors.AsType[*ModelError](err)
			return err != nil && (!ok || classed.Fault != eventlog.FaultTransient || classed.Unreachable)
		},
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to == gobreaker.StateOpen {
				b.opened.Store(new(time.Now()))
			}
		},
	})
	return b
}

func (b *breaker) call(ask func() (eventlog.ModelReplied, error)) (eventlog.ModelReplied, error) {
	if b == nil {
		return ask()
	}
	reply, err := b.circuit.Execute(ask)
	var wait time.Duration
	switch {
	case errors.Is(err, gobreaker.ErrOpenState) && b.opened.Load() != nil: // a user's model may return this error too
		wait = b.cooldown - time.Since(*b.opened.Load())
	case errors.Is(err, gobreaker.ErrTooManyRequests): // another session's call is trying the model
		wait = b.cooldown / 2
	default:
		return reply, err
	}
	return reply, &ModelError{
		Fault: eventlog.FaultBreaker, RetryAfter: wait,
		Err: fmt.Errorf("the model was not called: it failed %d times in a row, and is left alone for %s", b.failures, b.cooldown),
	}
}
