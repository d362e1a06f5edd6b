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
	StatusWaiting   Status = "waiting" // for a person
	StatusPaused    Status = "paused"
	StatusCompleted Status = "completed"
	StatusStopped   Status = "stopped"
	StatusFailed    Status = "failed"
)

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
// even if no driver is there to record that it has landed.
func (s *State) Status() Status {
	switch reason := s.StopReason(); {
	case reason != "":
		return StatusAfter(reason)
	case s.unarrived(), (s.f.Pausing != nil || s.f.Paused != nil) && !s.InFlight():
		return StatusPaused
	case s.f.Stop.Request == nil && s.waits():
		return StatusWaiting
	}
	return StatusRunning
}

// StopReason is why the session has nothing more to do, or empty if it has.
func (s *State) StopReason() eventlog.StopReason {
	if ended := s.Ended(); ended != nil {
		return ended.Reason
	}
	if stop := &s.f.Stop; stop.Request != nil && stop.Message == s.f.Message && !s.InFlight() {
		return stop.Request.Reason
	}
	return ""
}

// NeedsDriver reports whether there is something to decide or to do.
func (s *State) NeedsDriver() bool {
	if s.unarrived() {
		return false
	}
	status := s.Status()
	judgeAgain := status == StatusWaiting && slices.ContainsFunc(s.f.Batch, func(c Call) bool { return c.Unjudged() })
	return status == StatusRunning || judgeAgain || s.f.Stop.Request != nil || len(s.f.Children.Dismissed) > 0
}

// InFlight reports whether a model call, a tool or a check has started and not answered.
func (s *State) InFlight() bool {
	return s.f.Phase == PhaseAsked || s.anyCall(StageRunning) || len(s.Unanswered()) > 0
}

// waits reports whether only a person, or the passing of time, can move the session on.
func (s *State) waits() bool {
	if s.f.Phase == PhaseIdle {
		return !s.Due() // for a message
	}
	if !s.anyCall(StageHeld, StageInDoubt, StageSuspended) || s.anyCall(StageInterrupted, StageAnswered) || s.InFlight() || s.f.Throttle.By != nil {
		return false
	}
	if s.PausedChild() != nil { // it is yet to pause with that
		return false
	}
	for i := range s.f.Batch {
		if c := &s.f.Batch[i]; c.Stage == StageProposed || s.Lapsed(c) || c.Stage == StageHeld && s.Granted(c) != "" {
			return false
		}
	}
	return !slices.ContainsFunc(s.Next(), func(c *Call) bool { return c.Stage == StageAllowed })
}

// Lapsed reports whether the time that a call could wait for a person has passed.
func (s *State) Lapsed(c *Call) bool { return c.Until != 0 && c.Until <= s.Latest() }

// Deadline is the next time at which the session has something to do unasked, or zero.
func (s *State) Deadline() (first eventlog.Time) {
	consider := func(t eventlog.Time) {
		if t > s.Latest() && (first == 0 || t < first) {
			first = t
		}
	}
	if s.f.Pausing == nil && s.f.Paused == nil && !s.unarrived() {
		consider(s.f.Attempts.Until)
		if throttled := s.f.Throttle.By; throttled != nil {
			consider(throttled.Until)
		}
		for i := range s.f.Batch {
			consider(s.f.Batch[i].Until)
		}
	}
	return first
}

// Waiting is the calls that wait for a person, in order, with those of descendants.
func (s *State) Waiting() (all []eventlog.PendingCall) {
	if s.f.Stop.Request != nil {
		return nil
	}
	for i := range s.f.Batch {
		c := &s.f.Batch[i]
		w := eventlog.PendingCall{Session: s.f.Session, Call: c.ID, Tool: c.Tool, Args: c.Args, Until: c.Until}
		switch c.Stage {
		case StageHeld:
			w.Control, w.Message, w.Repeats = c.Hold.Control, c.Hold.Message, s.Twin(c)
			if c.Copied || s.unarrived() {
				w.Message = WarnOfCopy(w.Message)
			}
			all = append(all, w)
		case StageInDoubt:
			w.InDoubt, w.Message = true, c.Why
			all = append(all, w)
		case StageSuspended, StageInterrupted:
			if c.Report != nil {
				all = append(all, c.Report.Pending...)
			}
		default:
		}
	}
	return all
}
