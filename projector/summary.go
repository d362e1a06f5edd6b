package projector

import (
	"iter"
	"maps"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Outcome is someone's judgement of a whole session, kept in the label [LabelOutcome].
type Outcome string

// LabelOutcome is the label that holds a session's [Outcome].
const LabelOutcome = "outcome"

// LabelTenant is the label that says whose session this is, in a service that has many customers. Once a session has
// it, it cannot be changed. It keeps memories and secrets apart, and limits what an HTTP caller may reach.
const LabelTenant = "tenant"

// LabelSuperseded marks a session that was imported in the middle of a turn or by an earlier release, and later again.
// Its value is the id of the later one, which stands for it in lists.
const LabelSuperseded = "superseded_by"

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Observer is what wrote a session while another program ran it. An imported transcript has none.
type Observer string

// The observers.
const (
	ObserverRecorder Observer = "recorder" // It saw the program's requests to the model.
	ObserverGuard    Observer = "guard"    // It judged the program's calls from a hook.
)

// Summary is a session's entry in the index: small, and the caller's to keep.
type Summary struct {
	Session    string              `json:"session"`
	Head       eventlog.Head       `json:"head"`
	Agent      string              `json:"agent,omitzero"`
	Model      string              `json:"model,omitzero"`
	Parent     string              `json:"parent,omitzero"`
	Children   []string            `json:"children,omitempty"`
	Program    bool                `json:"program,omitzero"` // its turns are a program's steps
	ForkOf     string              `json:"fork_of,omitzero"`
	Format     string              `json:"format,omitzero"`   // of the transcript, for an imported session
	Observer   Observer            `json:"observer,omitzero"` // set if another program ran it, and it was observed as it ran
	Goal       string              `json:"goal,omitzero"`     // its beginning
	Labels     map[string]string   `json:"labels,omitempty"`
	Status     Status              `json:"status"`
	StopReason eventlog.StopReason `json:"stop_reason,omitzero"`
	Pending    []Pending           `json:"pending,omitempty"`
	// Unheard is [State.Unheard] while a turn has calls. It does not depend on Pending, since a child may have a pending
	// call before this session knows of it.
	Unheard []UnheardMessage `json:"unheard,omitempty"`
	// NeedsDriver and Deadline say when a runtime should take the session up.
	NeedsDriver bool           `json:"needs_driver,omitzero"`
	Deadline    eventlog.Time  `json:"deadline,omitzero"`
	Turns       int            `json:"turns"`
	Calls       map[string]int `json:"calls,omitempty"` // by tool, whether or not they ran
	Spend       Spend          `json:"spend"`
	Started     eventlog.Time  `json:"started,omitzero"`
	Updated     eventlog.Time  `json:"updated,omitzero"`
	// Models are those that reported the usage in Spend, in order.
	Models []string `json:"-"`
	// CopiedTurns are left out of Turns, Calls and Spend because another session counts them. Only package tally sets it.
	CopiedTurns int `json:"-"`
}

const summaryGoalRunes = 200

// SummaryOf is the summary of the [Fold] of some events, and takes less time to make.
func SummaryOf(session string, events iter.Seq2[eventlog.Event, error]) (Summary, error) {
	f := fold.NewForSummary(session)
	err := f.ApplyAll(events)
	return (*State)(f).Summary(), err
}

// Summary returns the session's status, labels, turns and spend. The result is the caller's to keep.
func (s *State) Summary() Summary {
	f := s.folded()
	start := f.Started()
	sum := Summary{
		Session: f.Session(), Head: f.Head(), Agent: start.Agent, Model: f.Setup().Model, Parent: start.Parent,
		Children: f.ChildIDs(), Program: !f.Mode().UsesModel(),
		Goal: fold.FirstRunes(f.Goal(), summaryGoalRunes), Labels: maps.Clone(f.Labels()),
		Status: f.Status(), StopReason: f.StopReason(), Pending: s.Pending(),
		NeedsDriver: f.NeedsDriver(), Deadline: f.Deadline(),
		Turns: f.Counts().Turns, Calls: maps.Clone(f.MadeByTool()), Spend: f.Spend(),
		Started: f.StartTime(), Updated: f.LatestTime(),
	}
	for _, used := range f.ByModel() {
		sum.Models = append(sum.Models, used.Model)
	}
	if len(f.Batch()) > 0 {
		sum.Unheard = f.Unheard()
	}
	if f.Mode().Observed() {
		sum.Format, sum.NeedsDriver = start.Origin.Format, false
		if f.Guarded() {
			sum.Observer = ObserverGuard
		} else if start.Origin.Recorded {
			sum.Observer = ObserverRecorder
		}
	}
	if fork := f.Forked(); fork != nil {
		sum.ForkOf = fork.Parent
	}
	return sum
}

// Observed reports whether another program ran the session, as with an imported transcript. No runtime drives it.
func (s Summary) Observed() bool { return s.Format != "" }

// Outcome reads the outcome label.
func (s Summary) Outcome() Outcome {
	if outcome := Outcome(s.Labels[LabelOutcome]); outcome == Passed || outcome == Failed {
		return outcome
	}
	return Unknown
}

// HasLabels reports whether the session has all of these. One with no outcome has the outcome [Unknown].
func (s Summary) HasLabels(labels map[string]string) bool {
	for key, value := range labels {
		if s.Labels[key] != value && (key != LabelOutcome || string(s.Outcome()) != value) {
			return false
		}
	}
	return true
}

// HasGoal reports whether a text is the session's goal. It compares only the beginning, which is all that a summary has.
func (s Summary) HasGoal(text string) bool {
	return strings.TrimSpace(fold.FirstRunes(text, summaryGoalRunes)) == strings.TrimSpace(s.Goal)
}

// ToolCalls is the number of calls that the model made.
func (s Summary) ToolCalls() (n int) {
	for _, calls := range s.Calls {
		n += calls
	}
	return n
}
