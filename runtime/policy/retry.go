package policy

import (
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

const controlRetry = "retry"

// retry is what to do about a passing fault of the model's.
type retry struct {
	Attempts int64    `json:"attempts"` // of each model in one turn, the first among them
	Within   span     `json:"within"`
	Backoff  span     `json:"backoff"`
	Breaker  *breaker `json:"breaker"`
}

type breaker struct {
	Failures int64 `json:"failures"`
	Cooldown span  `json:"cooldown"`
}

// These are part of the rules: changing one changes what the runtime decides.
const (
	firstBackoff = 500 * time.Millisecond
	maxDoublings = 4
	// longestWait is the most that a provider may ask for. It is not worth waiting for one that asks for more.
	longestWait = time.Hour
	maxAttempts = 1000
)

func (r *retry) check() error {
	if r.Attempts < 1 || r.Attempts > maxAttempts {
		return keyError{"attempts", fmt.Errorf("is required: a number from 1 to %d", maxAttempts)}
	}
	if r.Backoff.duration() > longestWait {
		return keyError{"backoff", errors.New("may be at most 1h")}
	}
	return nil
}

func (b *breaker) check() error {
	if b.Failures < 1 || b.Failures > maxAttempts || b.Cooldown.duration() == 0 {
		return fmt.Errorf("needs failures, from 1 to %d, and a cooldown, such as {failures: 10, cooldown: 30s}", maxAttempts)
	}
	return nil
}

// Breaker says after how many passing faults in a row a model is left alone, and for how long. Zero is never.
func (p *Policy) Breaker() (failures int, cooldown time.Duration) {
	if r := p.file.Retry; r != nil && r.Breaker != nil {
		return int(r.Breaker.Failures), r.Breaker.Cooldown.duration()
	}
	return 0, 0
}

// AtFailure says how to try again after the model has failed, or is nil if the session must end.
func (p *Policy) AtFailure(s *projector.State) *eventlog.Retried {
	fault := s.Failure().Fault
	if fault == eventlog.FaultTooLong || s.Failure().Refused > 0 {
		return p.atOverflow(s)
	}
	if fault != eventlog.FaultPassing && fault != eventlog.FaultBreaker {
		return nil
	}
	canFallBack := s.Setup().Fallback != "" && !s.Attempts().Fallback
	if until, ok := p.file.Retry.next(s); ok && (fault == eventlog.FaultPassing || !canFallBack) {
		return &eventlog.Retried{Control: controlRetry, Until: until}
	}
	if canFallBack {
		return &eventlog.Retried{Control: controlRetry, Fallback: true}
	}
	return nil
}

// next is when the same model may be tried again.
func (r *retry) next(s *projector.State) (until eventlog.Time, ok bool) {
	attempts, asked := s.Attempts(), s.Failure().RetryAfter
	if r == nil || int64(attempts.Failures) >= r.Attempts || asked > eventlog.For(longestWait) {
		return 0, false
	}
	first := firstBackoff
	if r.Backoff != "" {
		first = r.Backoff.duration()
	}
	backoff := eventlog.For(first) << min(max(attempts.Failures-1, 0), maxDoublings)
	jitter := backoff * eventlog.Duration(s.Head().Hash[0]) / (4 * 256) // the chain is a seed that is recorded
	until = s.Latest().Add(max(backoff, asked+backoff/4) - jitter)      // never sooner than the provider asked
	return until, r.Within == "" || until.Sub(attempts.Since) <= eventlog.For(r.Within.duration())
}
