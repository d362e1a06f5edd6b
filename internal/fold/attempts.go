package fold

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
)

// Attempts is how the agent's models have fared since one of them last replied.
type Attempts struct {
	// Streak is that of the model now in use. Other is that of the first model while the fallback is in use, and the reverse.
	Streak
	Other    Streak
	Fallback bool
	// Until is when the next attempt may be made.
	Until eventlog.Time
}

// Streak is one model's failures in a row.
type Streak struct {
	// Failures includes the Refusals, which are the attempts that an open breaker kept from the model.
	Failures, Refusals int
	// Since is when the first failure came, moved later by any time in which the session could not try. It is zero after a pause.
	Since eventlog.Time
	// Last is the latest failure, which came At that time. Error is the latest that was the model's own, if there was one.
	Last  *eventlog.ModelFailed
	At    eventlog.Time
	Error string
}

// Calls is how often the model was really called.
func (k Streak) Calls() int { return k.Failures - k.Refusals }

// Attempts is how the agent's models have fared since one of them last replied.
func (s *State) Attempts() Attempts { return s.f.Attempts }

func (s *State) attemptFailed(b *eventlog.ModelFailed) {
	k := &s.f.Attempts.Streak
	k.Failures++
	k.Since, k.Last, k.At = cmp.Or(k.Since, s.Latest()), b, s.Latest()
	if b.Fault != eventlog.FaultBreaker {
		k.Error = b.Error
		return
	}
	k.Refusals++
	if s.f.Rules != 1 {
		s.f.Refusals++
	}
}

// attemptBegan leaves out of a streak the time by which an attempt is late, as it is when the process was killed in its wait.
func (s *State) attemptBegan() {
	a := &s.f.Attempts
	if a.Until == 0 || s.Latest() <= a.Until || s.f.Rules == 1 {
		return
	}
	for _, k := range []*Streak{&a.Streak, &a.Other} {
		if k.Since != 0 {
			k.Since = k.Since.Add(s.Latest().Sub(a.Until))
		}
	}
	a.Until = s.Latest()
}

func (s *State) retried(b *eventlog.Retried) error {
	a := &s.f.Attempts
	if b.Shorter && s.f.Failure != nil {
		s.overflowed(s.f.Failure)
	}
	if b.Fallback || b.Back {
		a.Streak, a.Other, a.Fallback = a.Other, a.Streak, b.Fallback
	}
	a.Until, s.f.Failure, s.f.Errand, s.f.FollowUp = b.Until, nil, nil, true
	return s.move(PhaseFailed, PhaseIdle)
}
