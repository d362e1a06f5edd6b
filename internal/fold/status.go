package fold

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Status is a session's state in one word.
type Status string

// The statuses.
const (
	StatusRunning   Status = "running" // it has work to do, whether or not a driver is doing it
	StatusWaiting   Status = "waiting" // for a person, or for the result of a suspended call
	StatusPaused    Status = "paused"
	StatusCompleted Status = "completed"
	StatusStopped   Status = "stopped"
	StatusFailed    Status = "failed"
)

// KillStream is the stream in which the log keeps its kill switch.
const KillStream = eventlog.SystemPrefix + "kill-switch"

// StatusAfter is the status of a session that ended for a reason.
func StatusAfter(reason eventlog.StopReason) Status {
	switch reason {
	case eventlog.StopFinalAnswer, eventlog.StopResult, eventlog.StopGoalMet, eventlog.StopTranscriptEnd:
		return StatusCompleted
	}
	if reason.Failure() {
		return StatusFailed
	}
	return StatusStopped
}

// Status is the session's state in one word. A request to pause or stop counts once nothing is in flight,
// even if no driver is there to record that it has taken effect.
func (s *State) Status() Status {
	switch reason := s.StopReason(); {
	case reason != "":
		return StatusAfter(reason)
	case s.isNewCopy(), s.pausingOrPaused() && !s.InFlight():
		return StatusPaused
	case s.steering.Stop.Request == nil && s.waits():
		return StatusWaiting
	}
	return StatusRunning
}

func (s *State) pausingOrPaused() bool { return s.steering.Pausing != nil || s.steering.Paused != nil }

// ReplyDue reports whether the model has something to answer, and no turn is under way.
func (s *State) ReplyDue() bool {
	over := s.runs.Ended != nil && s.runs.Ended.Reason.Final() && !s.Guarded() // A client can always go on.
	return s.turn.Phase == PhaseIdle && !over && (s.turn.FollowUp || s.inbox.Latest.Seq > s.inbox.Heard.Seq)
}

// Ended is the event that ended the session's last run, or nil if the session has more to do.
func (s *State) Ended() *eventlog.Ended {
	if s.ReplyDue() {
		return nil
	}
	return s.runs.Ended
}

// StopReason is why the session has nothing more to do, or empty if it has.
func (s *State) StopReason() eventlog.StopReason {
	if stop := s.guard.Stop; stop != nil && stop.Reason != "" {
		return stop.Reason
	}
	if ended := s.Ended(); ended != nil {
		return ended.Reason
	}
	if s.OnlyStops() && !s.InFlight() {
		return s.Stopping().Reason
	}
	return ""
}

// NeedsDriver reports whether there is something to decide or to do.
func (s *State) NeedsDriver() bool {
	if s.isNewCopy() {
		return false
	}
	status := s.Status()
	judgeAgain := status == StatusWaiting && slices.ContainsFunc(s.batch.Calls, func(c Call) bool { return c.NeedsRuling() })
	return status == StatusRunning || judgeAgain || s.steering.Stop.Request != nil || len(s.family.Dismissed) > 0
}

// InFlight reports whether a model call, a tool or a check has started and not answered.
func (s *State) InFlight() bool {
	return s.turn.Phase == PhaseAsked || s.batch.anyAt(StageRunning) || len(s.UnansweredChecks()) > 0
}

// waits reports whether only an input from outside, or the passing of time, can move the session on.
func (s *State) waits() bool {
	if s.turn.Phase == PhaseIdle {
		return !s.ReplyDue() // It waits for a message.
	}
	return !s.InInterim() && s.callsWait() && !s.InterimDue()
}

// callsWait is [State.waits] for the calls of the turn under way.
func (s *State) callsWait() bool {
	switch {
	case !s.batch.anyAt(StageHeld, StageInDoubt, StageSuspended, StageAwaiting):
		return false
	case s.batch.anyAt(StageInterrupted, StageAnswered), s.InFlight(), s.driver.Throttled != nil:
		return false
	case s.PausedChild() != nil:
		return false // The session is yet to pause with its child.
	}
	for c := range s.batch.all {
		if c.Stage == StageProposed || s.Expired(c) || c.Completable() || c.Stage == StageHeld && s.GrantFor(c) != "" {
			return false
		}
	}
	return !slices.ContainsFunc(s.ReadyCalls(), func(c *Call) bool { return c.Stage == StageAllowed })
}

// Deadline is the next time at which the session has something to do without any input, or zero.
func (s *State) Deadline() (first eventlog.Time) {
	if s.pausingOrPaused() || s.isNewCopy() {
		return 0
	}
	consider := func(t eventlog.Time) {
		if t > s.clock.Last && (first == 0 || t < first) {
			first = t
		}
	}
	consider(s.turn.Attempts.Until)
	if throttled := s.driver.Throttled; throttled != nil {
		consider(throttled.Until)
	}
	for c := range s.batch.all {
		consider(c.Until)
	}
	return first
}

// PendingCalls returns the calls that wait for a person or are suspended, in order, with those of descendants.
func (s *State) PendingCalls() (all []eventlog.PendingCall) {
	if s.steering.Stop.Request != nil {
		return nil
	}
	for c := range s.batch.all {
		if c.Completion != nil {
			continue
		}
		w := eventlog.PendingCall{Session: s.session.ID, Call: c.ID, Tool: c.Tool, Args: c.Args, Until: c.Until}
		switch c.Stage {
		case StageHeld:
			w.Control, w.Message, w.Repeats = c.Hold.Control, c.Hold.Message, s.MayRepeat(c)
			if c.Copied || s.isNewCopy() {
				w.Message = WarnOfCopy(w.Message)
			}
			all = append(all, w)
		case StageInDoubt:
			w.InDoubt, w.Message = true, c.Why
			all = append(all, w)
		case StageAwaiting:
			w.Suspended, w.Message, w.Question, w.Choices = true, c.Suspension.Note, c.Question, c.Suspension.Choices
			all = append(all, w)
		case StageSuspended, StageInterrupted:
			all = append(all, c.pendingBelow()...)
		default:
		}
	}
	return all
}
