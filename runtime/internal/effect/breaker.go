package effect

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/lru"
)

// Breakers are the circuit breakers of a runtime's models. The sessions of one owner share a model's breaker if their
// policies agree on the thresholds. A breaker is no part of any session's state, so an open one reaches the log as an
// input: a failed model call.
type Breakers struct {
	all *lru.Cache[breakerKey, *breaker]
}

// maxBreakers bounds the breakers that are kept. One that is dropped starts again as closed.
const maxBreakers = 16384

// NewBreakers returns a set in which every breaker is closed.
func NewBreakers() *Breakers {
	return &Breakers{lru.New[breakerKey, *breaker](maxBreakers)}
}

// Owner says whose models these are. Tenants may have keys and servers of their own, so one's failures must not stop
// another's calls.
type Owner struct{ Agent, Tenant string }

type breakerKey struct {
	owner    Owner
	role     modelRole
	model    string
	failures int
	cooldown time.Duration
}

// breaker stops the calls to a model that keeps failing. The nil breaker never opens.
type breaker struct {
	breakerKey
	execute func(ask func() (eventlog.ModelReplied, error)) (eventlog.ModelReplied, error)
	opened  atomic.Pointer[time.Time]
}

// get returns nil if the policy has no breaker.
func (bs *Breakers) get(key breakerKey, p *controls.Policy) *breaker {
	if key.failures, key.cooldown = p.Breaker(); key.failures == 0 {
		return nil
	}
	if known, ok := bs.all.Get(key); ok {
		return known
	}
	made := newBreaker(key)
	known, _ := bs.all.PeekOrAdd(key, made) // another session may have been quicker
	return cmp.Or(known, made)
}

func newBreaker(key breakerKey) *breaker {
	b := &breaker{breakerKey: key}
	b.execute = gobreaker.NewCircuitBreaker[eventlog.ModelReplied](gobreaker.Settings{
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
	}).Execute
	return b
}

func (b *breaker) call(ask func() (eventlog.ModelReplied, error)) (eventlog.ModelReplied, error) {
	if b == nil {
		return ask()
	}
	reply, err := b.execute(ask)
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
