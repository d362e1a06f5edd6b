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

// again gives the turn to whichever model is due first. The fallback is due once the first model has had its short while.
// Jitter moves only the time and never the choice, so that a masked copy, whose hashes differ, is decided alike.
func (r *retry) again(s *fold.State) *eventlog.Retried {
	attempts, now := attemptsOf(s), s.Latest()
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
	retried.Until, retried.GivesUp = max(next.jittered(s.Head().Hash[0]), now), next.deadline // the chain is a seed that is recorded
	if other != nil {
		retried.GivesUp = max(retried.GivesUp, other.deadline)
	}
	return retried
}

// attemptsOf makes sure that the failure in hand is counted. A change of agent during a pause forgets all attempts.
func attemptsOf(s *fold.State) fold.Attempts {
	attempts := s.Attempts()
	if attempts.Last == nil {
		attempts.Last, attempts.At, attempts.Since = s.Failure(), s.Latest(), s.Latest()
	}
	return attempts
}

// attempt is the next that one model is to get.
type attempt struct {
	after       eventlog.Time // the model's latest failure
	wait, asked time.Duration // by our backoff, and by the provider
	deadline    eventlog.Time // zero if there is none
}

func (a *attempt) due() eventlog.Time { return a.at(max(a.wait, a.asked)) }

func (a *attempt) jittered(seed byte) eventlog.Time {
	return a.at(backoff.Jittered(a.wait, a.asked, seed))
}

// at cuts the last wait short, so that all of the time is used.
func (a *attempt) at(wait time.Duration) eventlog.Time {
	at := a.after.Add(eventlog.For(wait))
	return min(at, cmp.Or(a.deadline, at))
}

// next is nil if the model has not failed, or is given up.
func (r *retry) next(k fold.Streak, now eventlog.Time) *attempt {
	if k.Last == nil || r.obstacle(k, now) != "" {
		return nil
	}
	next := &attempt{k.At, backoff.After(k.Calls(), r.firstWait()), k.Last.RetryAfter.Duration(), r.deadline(k, now)}
	if k.Last.Fault == eventlog.FaultBreaker { // it was no call, so there is nothing to back off from
		next.wait = r.firstWait()
	}
	return next
}

// deadline is the latest time for an attempt, or zero if there is none.
func (r *retry) deadline(k fold.Streak, now eventlog.Time) eventlog.Time {
	within := r.Within.duration()
	switch {
	case r.Attempts == nil && k.Last.NeverReached:
		within = min(within, neverReachedWithin)
	case r.Within == "" && k.Last.Fault == eventlog.FaultBreaker: // refusals use up no attempts, so something else must bound them
		within = longestWait
	case r.Within == "":
		return 0
	}
	return cmp.Or(k.Since, now).Add(eventlog.For(within))
}

// obstacle says why a model that has failed is not tried again. It is empty if the model is.
func (r *retry) obstacle(k fold.Streak, now eventlog.Time) string {
	asked, refused := k.Last.RetryAfter.Duration(), k.Last.Fault == eventlog.FaultBreaker
	switch {
	case r == nil:
		return "the policy has no retry"
	case !k.Last.Fault.Passes():
		return "waiting would not help"
	case asked >= 24*time.Hour && !refused:
		return "the provider's quota for the day, or longer, is used up"
	case asked > longestWait && !refused:
		return fmt.Sprintf("the provider asks for a wait of %s", asked.Round(time.Second))
	case r.Attempts != nil && int64(k.Calls()) >= *r.Attempts:
		return "retry.attempts allows no more"
	}
	deadline := r.deadline(k, now)
	fits := func(wait time.Duration) bool {
		return deadline == 0 || max(k.At.Add(eventlog.For(wait)), now) <= deadline
	}
	switch {
	case fits(r.firstWait()) && (refused || fits(asked)):
		return ""
	case k.Last.NeverReached:
		return "the server was never reached, so check its URL and that it is running"
	case fits(r.firstWait()):
		return fmt.Sprintf("the provider asks for a wait of %s, which is more than retry.within leaves", asked.Round(time.Second))
	case r.Within == "":
		return "its breaker stayed open"
	}
	return "retry.within allows no more"
}

// WhyGivenUp is the message of a session that ends because [Policy.AtFailure] has no more to try.
// After passing faults it says for how long each model was tried, and why no longer.
func (p *Policy) WhyGivenUp(s *fold.State) string {
	attempts, r := attemptsOf(s), p.file.Retry
	if r == nil || !s.Failure().Fault.Passes() {
		return s.Failure().Error
	}
	streaks := []fold.Streak{attempts.Streak, attempts.Other}
	if attempts.Fallback {
		slices.Reverse(streaks)
	}
	var lines []string
	for _, k := range streaks {
		if k.Last == nil {
			continue
		}
		tried := max(k.At.Sub(cmp.Or(k.Since, k.At)).Duration(), 0)
		lines = append(lines, fmt.Sprintf("Gave up on %s after %s in %s: %s. The last error: %s", cmp.Or(k.Last.Model, "the model"),
			phrase.Count(k.Calls(), "attempts"), tried.Round(time.Second), cmp.Or(r.obstacle(k, s.Latest()), "the policy allows no more"),
			cmp.Or(k.Error, k.Last.Error)))
	}
	return strings.Join(lines, "\n")
}

// underFirstRules decides a session that was recorded under the first version of the rules, so that it replays exactly.
// Those counted a breaker's refusals as attempts, gave up where a wait did not fit, and never came back from the fallback.
func (r *retry) underFirstRules(s *fold.State) *eventlog.Retried {
	attempts, failure := s.Attempts(), s.Failure()
	if !failure.Fault.Passes() {
		return nil
	}
	canFallBack := s.Setup().Fallback != "" && !attempts.Fallback
	wait := eventlog.For(r.firstWait()) << min(max(attempts.Failures-1, 0), 4)
	until := s.Latest().Add(max(wait, failure.RetryAfter+wait/4) - wait*eventlog.Duration(s.Head().Hash[0])/(4*256))
	allowed := r != nil && int64(attempts.Failures) < *r.Attempts && failure.RetryAfter <= eventlog.For(longestWait) &&
		(r.Within == "" || until.Sub(attempts.Since) <= eventlog.For(r.Within.duration()))
	switch {
	case allowed && (failure.Fault == eventlog.FaultPassing || !canFallBack):
		return &eventlog.Retried{Control: controlRetry, Until: until}
	case canFallBack:
		return &eventlog.Retried{Control: controlRetry, Fallback: true}
	}
	return nil
}
