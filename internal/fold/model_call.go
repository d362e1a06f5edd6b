package fold

import (
	"cmp"
	"encoding/hex"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/tuning"
)

// request is what the state keeps of the latest [eventlog.ModelAsked].
type request struct {
	Number    int // among the session's model calls, from 1
	Model     string
	Estimate  int // of its input tokens
	MaxOutput int // the model's own maximum
	Limit     eventlog.OutputLimit
}

// Attempts is how the agent's models have fared since one of them last replied.
type Attempts struct {
	// Streak is that of the model now in use. Other is that of the main model while the fallback is in use, and the reverse.
	Streak
	Other    Streak
	Fallback bool
	// Until is when the next attempt may be made.
	Until eventlog.Time
}

// Streak is one model's failures in a row.
type Streak struct {
	// Failures includes the Refusals, which are the attempts that an open circuit breaker kept from the model.
	Failures, Refusals int
	// Since is when the first failure came, moved later by any time in which the session could not try. A pause resets it.
	Since eventlog.Time
	// Last is the latest failure, and At is its time.
	Last *eventlog.ModelFailed
	At   eventlog.Time
	// Error is the message of the latest failure that was not a refusal, if there was one.
	Error string
}

// Calls is how often the model was really called.
func (k Streak) Calls() int { return k.Failures - k.Refusals }

func (a *Attempts) fail(b *eventlog.ModelFailed, now eventlog.Time) {
	a.Failures++
	a.Since, a.Last, a.At = cmp.Or(a.Since, now), b, now
	if b.Fault == eventlog.FaultBreaker {
		a.Refusals++
	} else {
		a.Error = b.Error
	}
}

func (a *Attempts) retry(b *eventlog.Retried) {
	if b.Fallback || b.Back {
		a.Streak, a.Other, a.Fallback = a.Other, a.Streak, b.Fallback
	}
	a.Until = b.Until
}

// discountDelay leaves out of both streaks the time by which an attempt is late, as when the process was killed in its wait.
func (a *Attempts) discountDelay(now eventlog.Time) {
	if a.Until == 0 || now <= a.Until {
		return
	}
	for _, k := range []*Streak{&a.Streak, &a.Other} {
		if k.Since != 0 {
			k.Since = k.Since.Add(now.Sub(a.Until))
		}
	}
	a.Until = now
}

func (a *Attempts) restartTimers() { a.Since, a.Other.Since = 0, 0 }

func (t *turn) ask(r request) error {
	t.Request = r
	return t.move(PhaseBegun, PhaseAsked)
}

func (t *turn) receiveReply(b *eventlog.ModelReplied, seq uint64) {
	t.Phase, t.Reply, t.ReplySeq, t.Attempts = PhaseReplied, b, seq, Attempts{}
}

func (t *turn) receiveFailure(b *eventlog.ModelFailed, now eventlog.Time) {
	t.Phase, t.Failure = PhaseFailed, b
	t.Attempts.fail(b, now)
}

func (t *turn) retry(b *eventlog.Retried) error {
	t.Attempts.retry(b)
	t.Failure, t.AuxCall, t.FollowUp = nil, nil, true
	return t.move(PhaseFailed, PhaseIdle)
}

// stopWaiting gives up on the reply that is awaited. It reports false if none is.
func (t *turn) stopWaiting() bool {
	if t.Phase != PhaseAsked {
		return false
	}
	t.Phase = PhaseBegun
	return true
}

func (t *turn) forgetAttempts() { t.Attempts = Attempts{} }

func (s *State) modelAsked(b *eventlog.ModelAsked) error {
	if want := s.usage.countModelCall(); b.Request != want {
		return fmt.Errorf("request %d is next, not request %d", want, b.Request)
	}
	s.clock.startWork()
	if s.driver.Rules != firstRules {
		s.turn.Attempts.discountDelay(s.clock.Last)
	}
	return s.turn.ask(request{Number: b.Request, Model: s.Model(), Estimate: b.Estimate, MaxOutput: b.MaxOutput, Limit: b.Limit})
}

func (s *State) modelReplied(b *eventlog.ModelReplied) {
	s.learnModel(b)
	s.payFor(b)
	if b.HiddenCalls {
		s.session.noteHiddenCalls()
	}
	if !s.awaits(b.Request) {
		s.usage.answeredLate(b.Request)
		return
	}
	s.clock.countWork()
	s.turn.receiveReply(b, s.session.Head.Seq)
	s.sizing.windowListed(s.turn.Request.Model, b.Window)
}

func (s *State) modelFailed(b *eventlog.ModelFailed) {
	if b.Usage != nil {
		s.payFor(&eventlog.ModelReplied{Model: b.Model, Usage: b.Usage, Cost: b.Cost})
	}
	if b.Begun {
		s.usage.countInterrupted()
	}
	if !s.awaits(b.Request) {
		s.usage.answeredLate(b.Request)
		return
	}
	s.clock.countWork()
	s.turn.receiveFailure(b, s.clock.Last)
	if b.Fault == eventlog.FaultBreaker && s.driver.Rules != firstRules {
		s.usage.countRefusal()
	}
	if b.Begun {
		s.usage.assume(s.unreportedUsage(b.Usage, b.Streamed), 1)
	}
	if b.Fault == eventlog.FaultTooLong || b.Fault == eventlog.FaultRequest && b.Refused > 0 {
		s.overflowed(b)
	}
}

func (s *State) retried(b *eventlog.Retried) error {
	if b.Shorter && s.turn.Failure != nil {
		s.overflowed(s.turn.Failure)
	}
	err := s.turn.retry(b)
	if s.InInterim() {
		s.unpark()
	}
	return err
}

// awaits reports whether the turn is waiting for the answer to a request.
func (s *State) awaits(request int) bool {
	return s.turn.Phase == PhaseAsked && request == s.usage.Counts.ModelCalls
}

// payFor counts what a reply has used, even if it has come too late.
func (s *State) payFor(reply *eventlog.ModelReplied) {
	if s.Mode().UsesModel() {
		s.usage.addReply(reply, s.session.Setup.Model)
	}
}

// abandonRequest gives up on the reply that is awaited, if one is, and charges for what that call probably used.
func (s *State) abandonRequest() {
	if s.turn.stopWaiting() && s.Mode().UsesModel() {
		s.usage.abandon(s.unreportedUsage(nil, 0))
	}
}

// unreportedUsage estimates what the latest request used before it broke off, beyond what it had reported.
// The first rules charged only the input, at the main model's price.
func (s *State) unreportedUsage(reported *eventlog.Usage, streamed int) assumedUsage {
	r := &s.turn.Request
	assumed := assumedUsage{Request: r.Number}
	if reported == nil {
		assumed.Usage.Input = int64(r.Estimate)
	}
	if s.driver.Rules == firstRules {
		return assumed
	}
	assumed.Model = r.Model
	if reported == nil || reported.Output == 0 {
		assumed.Usage.Output = allowance.Unreported(int64(streamed), s.usage.LongestOutput, r.MaxOutput, r.Limit.Tokens)
	}
	return assumed
}

// Model names the model that the next request, or the one under way, is for.
func (s *State) Model() string {
	name, _ := s.currentModel()
	return name
}

// Settings are the recorded settings of [State.Model] that apply to that request.
func (s *State) Settings() eventlog.Settings {
	_, settings := s.currentModel()
	if aux := s.turn.AuxCall; aux != nil {
		return tuning.For(aux.Purpose, *settings)
	}
	return *settings
}

func (s *State) currentModel() (name string, settings *eventlog.Settings) {
	switch setup, aux := &s.session.Setup, s.turn.AuxCall; {
	case s.turn.Attempts.Fallback && setup.Fallback != "":
		return setup.Fallback, &setup.FallbackSettings
	case aux != nil && aux.Purpose == eventlog.PurposeReview && setup.Reviewer != "":
		return setup.Reviewer, &setup.ReviewerSettings
	default:
		return setup.Model, &setup.Settings
	}
}

// Digest identifies the request, once its turn or aux call has begun.
func (s *State) Digest() string {
	if s.InInterim() {
		sum := s.interimDigest()
		return hex.EncodeToString(sum[:8])
	}
	h := &s.history
	if aux := s.turn.AuxCall; aux != nil {
		h = new(history)
		h.setUp(&eventlog.Setup{Prompt: aux.Prompt})
		h.add(item{Message: s.AuxMessage()})
	}
	h.updateDigest()
	return hex.EncodeToString(h.Digest[:8])
}

// Reply is the model's latest reply, or nil. In [PhaseReplied] it is only a candidate.
func (s *State) Reply() *eventlog.ModelReplied { return s.turn.Reply }

// ReplySeq is the sequence number of the latest reply that was awaited.
func (s *State) ReplySeq() uint64 { return s.turn.ReplySeq }

// Failure is the model's error, in [PhaseFailed].
func (s *State) Failure() *eventlog.ModelFailed { return s.turn.Failure }

// Attempts is how the agent's models have fared since one of them last replied.
func (s *State) Attempts() Attempts { return s.turn.Attempts }

// OutputLimit returns the limit on the reply to the latest request, and the model's own maximum. Either may be zero.
func (s *State) OutputLimit() (limit eventlog.OutputLimit, maximum int) {
	return s.turn.Request.Limit, s.turn.Request.MaxOutput
}

// CutOff reports whether a reply to the latest request was cut off by [State.OutputLimit].
func (s *State) CutOff(reply *eventlog.ModelReplied) bool {
	limit := s.turn.Request.Limit.Tokens
	if limit == 0 || reply.Finish != eventlog.FinishLength {
		return false
	}
	return reply.Usage == nil || allowance.Reached(limit, reply.Usage.Output)
}
