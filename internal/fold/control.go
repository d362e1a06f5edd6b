package fold

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// stop is a request to end the session. It answers the messages that came before it, and no later one.
type stop struct {
	Request *eventlog.StopRequested
	Message userMessage
	Inbox   int
}

// throttle is a wait for a limit on all sessions together.
type throttle struct {
	By    *eventlog.Throttled
	Since eventlog.Time
}

// Throttled is the limit that keeps the session from starting a call, or nil, and since when it has waited.
func (s *State) Throttled() (by *eventlog.Throttled, since eventlog.Time) {
	return s.f.Throttle.By, s.f.Throttle.Since
}

// Stopping is the request to end that the session is yet to carry out, or nil.
func (s *State) Stopping() *eventlog.StopRequested { return s.f.Stop.Request }

// Pausing is the request that keeps the session from going on, or nil. Once it has landed, there is a [State.Paused].
func (s *State) Pausing() *eventlog.PauseRequested { return s.f.Pausing }

// Paused is the decision by which the session is paused, or nil.
// A copy that is yet to arrive has one that is not recorded.
func (s *State) Paused() *eventlog.Paused {
	if s.unarrived() && s.StopReason() == "" {
		return s.pauseOfCopy()
	}
	return s.f.Paused
}

// Policy is the session's policy as JSON text: that of its start, or of its latest amendment.
func (s *State) Policy() string { return s.f.Policy }

// Forked is where the session was forked from, or nil.
func (s *State) Forked() *eventlog.Forked { return s.f.Fork }

func (s *State) applyToControl(body eventlog.Body) error {
	switch b := body.(type) {
	case *eventlog.Claimed:
		s.claimed(b)
	case *eventlog.AgentChanged:
		s.agentChanged(b)
	case *eventlog.Released:
		s.f.Driven = false
	case *eventlog.Forked:
		s.forked(b)
	case *eventlog.Amended:
		s.trackPolicy(b)
		s.amended(b)
	case *eventlog.PauseRequested:
		s.f.Pausing = b
	case *eventlog.Paused:
		s.f.Paused, s.f.Throttle = b, throttle{}
		s.dropPause()
	case *eventlog.Throttled:
		s.f.Throttle = throttle{b, cmp.Or(s.f.Throttle.Since, s.Latest())}
	case *eventlog.Admitted:
		s.admitted()
	case *eventlog.Resumed:
		s.resumed(b)
	case *eventlog.StopRequested:
		if s.Ended() == nil {
			s.f.Stop = stop{b, s.f.Message, len(s.f.Inbox)}
			s.f.Pausing, s.f.Paused = nil, nil
		}
	case *eventlog.CheckAsked:
		return s.checkAsked(b)
	case *eventlog.Checked:
		s.checked(b)
	default:
		return s.applyToFamily(b)
	}
	return nil
}

// admitted has what was held back pass its gate and its hooks again, since time has passed and the policy may have changed.
func (s *State) admitted() {
	held := s.f.Throttle.By
	if held == nil {
		return
	}
	s.f.Throttle = throttle{}
	s.forgetGoAheads()
	if call := s.Call(held.Call); call != nil {
		s.unjudge(call)
	} else if s.f.Phase == PhaseBegun {
		s.f.Phase, s.f.Errand, s.f.FollowUp = PhaseIdle, nil, true
	}
}

// dropPause forgets a drift control's ruling to pause, once the session is at rest for whatever reason.
func (s *State) dropPause() {
	if c := s.f.Correction; c != nil && c.Verdict == eventlog.VerdictPause {
		s.f.Correction = nil
	}
}

func (s *State) claimed(b *eventlog.Claimed) {
	if clock := &s.f.Clock; clock.Mark != 0 && b.WorkedUntil > clock.Mark {
		clock.Worked, clock.Mark = clock.Worked+b.WorkedUntil-clock.Mark, b.WorkedUntil
	}
	if cutShort := s.InFlight() || !s.f.Driven && s.f.Claim > 0; cutShort {
		s.f.Progress.Interrupted = true
	}
	s.f.Claim, s.f.Host, s.f.Rules, s.f.Driven = s.f.Head.Seq, b.Host, b.Rules, true
	s.loseFlight()
}

// loseFlight gives up on whatever an earlier driver had in flight.
func (s *State) loseFlight() {
	s.f.Throttle = throttle{}
	s.dropRequest()
	for i := range s.f.Batch {
		if call := &s.f.Batch[i]; call.Stage == StageRunning {
			call.Stage = StageInterrupted
		}
	}
	s.afterGap()
}

func (s *State) afterGap() {
	s.f.Gap = s.f.Phase != PhaseIdle || s.f.FollowUp
	s.forgetChecks()
}

func (s *State) agentChanged(b *eventlog.AgentChanged) {
	same := func(a, b eventlog.ToolDef) bool {
		return a.Name == b.Name && a.Description == b.Description && a.Schema == b.Schema
	}
	if b.Prompt != s.f.Setup.Prompt || !slices.EqualFunc(b.Tools, s.f.Setup.Tools, same) {
		s.f.History.setUp(&b.Setup)
		if s.f.Phase == PhaseReplied {
			s.f.History.Stale++ // the candidate too
		}
	}
	for i := range s.f.Batch {
		if def, _ := s.Tool(s.f.Batch[i].Tool); !slices.Contains(b.Tools, def) {
			s.unjudge(&s.f.Batch[i])
		}
	}
	s.moveTo(b.Folder)
	if b.Model != s.f.Setup.Model {
		s.f.Gauge = gauge{}
	}
	s.f.Setup, s.f.Attempts, s.f.Windows = b.Setup, Attempts{}, nil
	s.keepListings(b.Listings...)
	s.f.Grants = without(s.f.Grants, s.tooWide)
	s.recognizeAgentPolicy(s.f.Policy, b.Recipe)
	for i := range s.f.Batch {
		s.f.Batch[i].Resource = s.resourceOf(&s.f.Batch[i].ToolCall)
	}
}

func (s *State) resumed(b *eventlog.Resumed) {
	ended, landed := s.Ended(), s.f.Paused != nil
	s.f.Pausing, s.f.Paused = nil, nil
	s.f.Resumes++
	s.stirChildren()
	revived := ended != nil && ended.Reason.Resumable()
	if revived {
		s.f.Ended = nil
		s.tell(b.Message)
	}
	if revived || landed {
		s.f.Attempts.Since, s.f.Attempts.Other.Since, s.f.Progress.Interrupted = 0, 0, true
		s.afterGap()
	}
}

// forked keeps what the model and the rules know of the past. What was granted, asked or spent stays the parent's.
func (s *State) forked(b *eventlog.Forked) {
	f := &s.f
	f.Gauge = gauge{}
	f.Fork, f.Driven, f.Keys, f.Grants = b, false, nil, nil
	f.ForkedAt, f.Copies = f.Head.Seq, copies{Mark: f.Start.Mark}
	f.Halt, f.Stop, f.Pausing, f.Paused = nil, stop{}, nil, nil
	f.Spend, f.ByModel, f.Dropped, f.Presumed, f.Children = Spend{}, nil, presumption{}, nil, children{}
	f.Bounds, f.Handover, f.Risked = nil, nil, nil
	s.dropPause()
	f.Clock = clock{First: f.Clock.Now, Last: f.Clock.Last, Now: f.Clock.Now}
	for i := range f.Rests {
		f.Rests[i].Spend = Spend{}
	}
}
