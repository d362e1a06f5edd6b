package projector

import (
	"slices"
	"time"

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

// WaitReason is what a pending call waits for.
type WaitReason string

// The reasons.
const (
	WaitApproval WaitReason = "approval"
	WaitInDoubt  WaitReason = "in_doubt"
)

// Pending is a call that waits for a person.
type Pending struct {
	// Session made the call: this one, or a descendant. The answer may be given to either.
	Session string     `json:"session"`
	Call    string     `json:"call"`
	Tool    string     `json:"tool"`
	Args    string     `json:"args"`
	Reason  WaitReason `json:"reason"`
	// Control held the call for approval. Message says why, or what is known of a call in doubt.
	Control string `json:"control,omitempty"`
	Message string `json:"message,omitempty"`
	// Repeats is an earlier call like this one, whose outcome is unknown.
	Repeats string `json:"repeats,omitempty"`
	// Until is when the request for approval lapses, or the tool is asked again about a call in doubt.
	Until time.Time `json:"until,omitzero"`
	// Unheard is what the user has said since the model last heard them: see [State.Unheard]. Show it to whoever answers.
	Unheard []UnheardMessage `json:"unheard,omitempty"`
}

// Pending is the calls that wait for a person, in order, with those of descendants.
func (s *State) Pending() (pending []Pending) {
	unheard := s.Unheard()
	for _, w := range s.waiting() {
		p := Pending{w.Session, w.Call, w.Tool, w.Args, WaitApproval, w.Control, w.Message, w.Repeats, w.Until.Time(), unheard}
		if w.InDoubt {
			p.Reason = WaitInDoubt
		}
		pending = append(pending, p)
	}
	return pending
}

func (s *State) waiting() (all []eventlog.PendingCall) {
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
				w.Message = warnOfCopy(w.Message)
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
