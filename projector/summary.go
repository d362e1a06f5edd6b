package projector

import (
	"maps"

	"github.com/agentlog/agentlog/eventlog"
)

// Status is a session's state in one word.
type Status string

// The statuses.
const (
	StatusRunning   Status = "running" // it has work to do, whether or not a driver is doing it
	StatusWaiting   Status = "waiting" // for a person
	StatusCompleted Status = "completed"
	StatusStopped   Status = "stopped"
	StatusFailed    Status = "failed"
)

// StatusAfter is the status of a session that ended for a reason.
func StatusAfter(reason eventlog.StopReason) Status {
	switch reason {
	case eventlog.StopFinalAnswer, eventlog.StopTranscriptEnd:
		return StatusCompleted
	case eventlog.StopModelError:
		return StatusFailed
	default:
		return StatusStopped
	}
}

// Status is the session's state in one word.
func (s *State) Status() Status {
	if ended := s.Ended(); ended != nil {
		return StatusAfter(ended.Reason)
	}
	if s.f.Phase == PhaseIdle && !s.Due() && s.f.Reply == nil {
		return StatusWaiting // for its first message
	}
	if s.anyCall(StageHeld, StageInDoubt) && !s.anyCall(StageProposed, StageRunning, StageInterrupted, StageAnswered) && s.Ready() == nil {
		return StatusWaiting
	}
	return StatusRunning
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
	Call   string     `json:"call"`
	Tool   string     `json:"tool"`
	Args   string     `json:"args"`
	Reason WaitReason `json:"reason"`
	// Control held the call for approval, and Message says why.
	Control string `json:"control,omitempty"`
	Message string `json:"message,omitempty"`
}

// Pending is the calls that wait for a person, in order.
func (s *State) Pending() []Pending {
	var pending []Pending
	for _, c := range s.f.Batch {
		switch c.Stage {
		case StageHeld:
			pending = append(pending, Pending{c.ID, c.Tool, c.Args, WaitApproval, c.Ruling.Control, c.Ruling.Message})
		case StageInDoubt:
			pending = append(pending, Pending{Call: c.ID, Tool: c.Tool, Args: c.Args, Reason: WaitInDoubt})
		}
	}
	return pending
}

// Outcome is someone's judgement of a whole session, kept in the label [LabelOutcome].
type Outcome string

// LabelOutcome is the label that holds a session's [Outcome].
const LabelOutcome = "outcome"

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Summary is a session's entry in the index: small, and the caller's to keep.
type Summary struct {
	Session    string              `json:"session"`
	Head       eventlog.Head       `json:"head"`
	Agent      string              `json:"agent,omitzero"`
	Model      string              `json:"model,omitzero"`
	Parent     string              `json:"parent,omitzero"`
	Format     string              `json:"format,omitzero"` // of the transcript, for an imported session
	Goal       string              `json:"goal,omitzero"`   // its beginning
	Labels     map[string]string   `json:"labels,omitempty"`
	Status     Status              `json:"status"`
	StopReason eventlog.StopReason `json:"stop_reason,omitzero"`
	Pending    []Pending           `json:"pending,omitempty"`
	Turns      int                 `json:"turns"`
	Calls      map[string]int      `json:"calls,omitempty"` // by tool, whether or not they ran
	Spend      Spend               `json:"spend"`
	Started    eventlog.Time       `json:"started,omitzero"`
	Updated    eventlog.Time       `json:"updated,omitzero"`
}

const summaryGoalRunes = 200

// Summary sums the session up.
func (s *State) Summary() Summary {
	f := &s.f
	sum := Summary{
		Session: f.Session, Head: f.Head, Agent: f.Start.Agent, Model: f.Start.Model, Parent: f.Start.Parent,
		Goal: beginning(f.Goal, summaryGoalRunes), Labels: maps.Clone(f.Labels), Status: s.Status(), Pending: s.Pending(),
		Turns: f.Counts.Turns, Calls: maps.Clone(f.Made), Spend: f.Spend, Started: f.Clock.First, Updated: f.Clock.Last,
	}
	if f.Start.Origin != nil {
		sum.Format = f.Start.Origin.Format
	}
	if ended := s.Ended(); ended != nil {
		sum.StopReason = ended.Reason
	}
	return sum
}

// beginning copies, so that a summary does not keep a long text alive.
func beginning(text string, n int) string {
	runes := []rune(text[:min(len(text), 4*n)])
	return string(runes[:min(len(runes), n)])
}

// Outcome reads the outcome label.
func (s Summary) Outcome() Outcome {
	if outcome := Outcome(s.Labels[LabelOutcome]); outcome == Passed || outcome == Failed {
		return outcome
	}
	return Unknown
}

// ToolCalls is the number of calls that the model made.
func (s Summary) ToolCalls() (n int) {
	for _, calls := range s.Calls {
		n += calls
	}
	return n
}
