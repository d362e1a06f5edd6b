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

// retry says what to do about a model's transient errors. A model is given up as soon as Attempts or Within runs out.
type retry struct {
	Attempts *int64       `json:"attempts"` // of each model in one turn, including the first
	Within   durationText `json:"within"`
	Backoff  durationText `json:"backoff"`
	Breaker  *breaker     `json:"breaker"`
}

type breaker struct {
	Failures int64        `json:"failures"`
	Cooldown durationText `json:"cooldown"`
}

// These are part of the rules: changing one changes what the runtime decides.
const (
	// longestWait is the longest wait that a provider may ask for. One that asks for more is given up.
	longestWait = time.Hour
	maxAttempts = 1000
	// fallbackAfter is how long the first model is retried before the fallback is tried.
	fallbackAfter = 10 * time.Second
	// neverReachedWithin is how long a server that has never answered is tried, unless the policy sets attempts.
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

// Breaker says after how many transient errors in a row a model is not called, and for how long. Zero failures means
// that there is no breaker.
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
		return p.retryShorter(s)
	}
	if r := p.file.Retry; s.RulesVersion() == 1 && !p.currentRetry && (r == nil || r.Attempts != nil) {
		return r.underFirstRules(s)
	}
	// A fallback that cannot work, as with a wrong key or name, is no reason to give up on a first model that is only busy.
	if fault.Transient() || s.Attempts().Fallback {
		if again := p.file.Retry.schedule(s); again != nil {
			return again
		}
		return p.summarizeAndRetry(s)
	}
	return nil
}
