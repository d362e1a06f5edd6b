package controls

import (
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/backoff"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

const controlRetry = "retry"

// retry is what to do about a passing fault of the model's. A model is given up at the first of its two limits.
type retry struct {
	Attempts *int64   `json:"attempts"` // of each model in one turn, the first among them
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
	// longestWait is the most that a provider may ask for. It is not worth waiting for one that asks for more.
	longestWait = time.Hour
	maxAttempts = 1000
	// fallbackAfter is how long the first model has a turn to itself once it has failed.
	fallbackAfter = 10 * time.Second
	// neverReachedWithin is how long a server that was never there is tried, unless the policy sets a number of attempts.
	neverReachedWithin = 3 * time.Second
)

func (r *retry) Check() error {
	switch {
	case r.Attempts == nil && r.Within == "":
		return strictyaml.InKey("within", errors.New("is required unless attempts is given: how long to keep trying, such as 10m"))
	case r.Attempts != nil && (*r.Attempts < 1 || *r.Attempts > maxAttempts):
		return strictyaml.InKey("attempts", fmt.Errorf("want a number from 1 to %d", maxAttempts))
	case r.Backoff.duration() > longestWait:
		return strictyaml.InKey("backoff", errors.New("may be at most 1h"))
	case r.Attempts == nil && r.firstWait() == 0:
		return strictyaml.InKey("backoff", errors.New("must be above zero unless attempts is given"))
	}
	return nil
}

func (r *retry) firstWait() time.Duration {
	if r == nil || r.Backoff == "" {
		return backoff.First
	}
	return r.Backoff.duration()
}

func (b *breaker) Check() error {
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
func (p *Policy) AtFailure(s *fold.State) *eventlog.Retried {
	fault := s.Failure().Fault
	if fault == eventlog.FaultTooLong || fault == eventlog.FaultRequest && s.Failure().Refused > 0 {
		return p.atOverflow(s)
	}
	if r := p.file.Retry; s.Rules() == 1 && !p.todaysRetry && (r == nil || r.Attempts != nil) {
		return r.underFirstRules(s)
	}
	// A fallback that cannot work, as with a wrong key or name, is no reason to give up on a first model that is only busy.
	if fault.Passes() || s.Attempts().Fallback {
		if again := p.file.Retry.again(s); again != nil {
			return again
		}
		return p.lastResort(s)
	}
	return nil
}
