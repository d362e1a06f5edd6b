package controls

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/backoff"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/fold"
)

// schedule plans the next attempt, on whichever model is due first. The fallback is first due after fallbackAfter.
// Jitter changes only the time and never the choice of model, so that a masked copy of the session, whose hashes
// differ, is decided in the same way.
func (r *retry) schedule(s *fold.State) *eventlog.Retried {
	attempts, now := attemptsOf(s), s.LatestTime()
	next, other := r.next(attempts.Streak, now), r.next(attempts.Other, now)
	retried := &eventlog.Retried{Control: controlRetry}
	switch untried := s.Setup().Fallback != "" && attempts.Other.Last == nil; {
	case untried && (next == nil || attempts.Refusals > 0 || next.due().Sub(attempts.Since).Duration() > fallbackAfter):
		retried.Fallback = true
		return retried
	case other != nil && (next == nil || other.due() < next.due()):
		next, other = other, next
		retried.Fallback, retried.Back = !attempts.Fallback, attempts.Fallback
	case next == nil:
		return nil
	}
	retried.Until, retried.GivesUp = max(next.jittered(s.Head().Hash[0]), now), next.deadline // the hash is a seed that replays
	if other != nil {
		retried.GivesUp = max(retried.GivesUp, other.deadline)
	}
	return retried
}

// attemptsOf returns the session's attempts, and makes sure that they include the current failure. A change of agent
// during a pause resets them.
func attemptsOf(s *fold.State) fold.Attempts {
	attempts := s.Attempts()
	if attempts.Last == nil {
		attempts.Last, attempts.At, attempts.Since = s.Failure(), s.LatestTime(), s.LatestTime()
	}
	return attempts
}

// attempt is the next try of one model.
type attempt struct {
	after       eventlog.Time // the model's latest failure
	wait, asked time.Duration // by our backoff, and by the provider
	deadline    eventlog.Time // zero if there is none
}

func (a *attempt) due() eventlog.Time { return a.at(max(a.wait, a.asked)) }

func (a *attempt) jittered(seed byte) eventlog.Time {
	return a.at(backoff.Jittered(a.wait, a.asked, seed))
}

// at returns the time after a wait. It cuts the last wait short, so that one attempt is made at the deadline.
func (a *attempt) at(wait time.Duration) eventlog.Time {
	at := a.after.Add(eventlog.DurationOf(wait))
	return min(at, cmp.Or(a.deadline, at))
}

// next returns a model's next attempt, or nil if the model has not failed or is given up.
func (r *retry) next(streak fold.Streak, now eventlog.Time) *attempt {
	if streak.Last == nil || r.whyNot(streak, now) != "" {
		return nil
	}
	next := &attempt{streak.At, backoff.After(streak.Calls(), r.firstWait()), streak.Last.RetryAfter.Duration(), r.deadline(streak, now)}
	if streak.Last.Fault == eventlog.FaultBreaker { // the model was not called, so there is nothing to back off from
		next.wait = r.firstWait()
	}
	return next
}

// deadline is the latest time for an attempt, or zero if there is none.
func (r *retry) deadline(streak fold.Streak, now eventlog.Time) eventlog.Time {
	within := r.Within.duration()
	switch {
	case r.Attempts == nil && streak.Last.NeverReached:
		within = min(within, neverReachedWithin)
	case r.Within == "" && streak.Last.Fault == eventlog.FaultBreaker: // refusals use up no attempts, so something else must bound them
		within = longestWait
	case r.Within == "":
		return 0
	}
	return cmp.Or(streak.Since, now).Add(eventlog.DurationOf(within))
}

// whyNot says why a model that has failed is not tried again, or returns "" if it is.
func (r *retry) whyNot(streak fold.Streak, now eventlog.Time) string {
	asked, refused := streak.Last.RetryAfter.Duration(), streak.Last.Fault == eventlog.FaultBreaker
	switch {
	case r == nil:
		return "the policy has no retry"
	case !streak.Last.Fault.Transient():
		return "waiting would not help"
	case asked >= 24*time.Hour && !refused:
		return "the provider's quota for the day, or longer, is used up"
	case asked > longestWait && !refused:
		return fmt.Sprintf("the provider asks for a wait of %s", asked.Round(time.Second))
	case r.Attempts != nil && int64(streak.Calls()) >= *r.Attempts:
		return "retry.attempts allows no more"
	}
	deadline := r.deadline(streak, now)
	fits := func(wait time.Duration) bool {
		return deadline == 0 || max(streak.At.Add(eventlog.DurationOf(wait)), now) <= deadline
	}
	switch {
	case fits(r.firstWait()) && (refused || fits(asked)):
		return ""
	case streak.Last.NeverReached:
		return "the server was never reached, so check its URL and that it is running"
	case fits(r.firstWait()):
		return fmt.Sprintf("the provider asks for a wait of %s, which is more than retry.within leaves", asked.Round(time.Second))
	case r.Within == "":
		return "its breaker stayed open"
	}
	return "retry.within allows no more"
}

// WhyGivenUp is the message of a session that ends because [Policy.AtFailure] has nothing more to try. After transient
// errors it says how long each model was tried, and why the attempts stopped.
func (p *Policy) WhyGivenUp(s *fold.State) string {
	attempts, r := attemptsOf(s), p.file.Retry
	if r == nil || !s.Failure().Fault.Transient() {
		return s.Failure().Error
	}
	streaks := []fold.Streak{attempts.Streak, attempts.Other}
	if attempts.Fallback {
		slices.Reverse(streaks)
	}
	var lines []string
	for _, streak := range streaks {
		if streak.Last == nil {
			continue
		}
		tried := max(streak.At.Sub(cmp.Or(streak.Since, streak.At)).Duration(), 0)
		lines = append(lines, fmt.Sprintf("Gave up on %s after %s in %s: %s. The last error: %s", cmp.Or(streak.Last.Model, "the model"),
			phrase.Count(streak.Calls(), "attempts"), tried.Round(time.Second), cmp.Or(r.whyNot(streak, s.LatestTime()), "the policy allows no more"),
			cmp.Or(streak.Error, streak.Last.Error)))
	}
	return strings.Join(lines, "\n")
}

// underFirstRules decides for a session that was recorded under the first version of the rules, so that it replays
// exactly. That version counted a breaker's refusals as attempts, gave up if a wait did not fit, and never returned
// from the fallback to the first model.
func (r *retry) underFirstRules(s *fold.State) *eventlog.Retried {
	attempts, failure := s.Attempts(), s.Failure()
	if !failure.Fault.Transient() {
		return nil
	}
	canFallBack := s.Setup().Fallback != "" && !attempts.Fallback
	wait := eventlog.DurationOf(r.firstWait()) << min(max(attempts.Failures-1, 0), 4)
	until := s.LatestTime().Add(max(wait, failure.RetryAfter+wait/4) - wait*eventlog.Duration(s.Head().Hash[0])/(4*256))
	allowed := r != nil && int64(attempts.Failures) < *r.Attempts && failure.RetryAfter <= eventlog.DurationOf(longestWait) &&
		(r.Within == "" || until.Sub(attempts.Since) <= eventlog.DurationOf(r.Within.duration()))
	switch {
	case allowed && (failure.Fault == eventlog.FaultTransient || !canFallBack):
		return &eventlog.Retried{Control: controlRetry, Until: until}
	case canFallBack:
		return &eventlog.Retried{Control: controlRetry, Fallback: true}
	}
	return nil
}
