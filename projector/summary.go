package projector

import (
	"iter"
	"maps"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// Outcome is someone's judgement of a whole session, kept in the label [LabelOutcome].
type Outcome string

// LabelOutcome is the label that holds a session's [Outcome].
const LabelOutcome = "outcome"

// LabelSuperseded marks a session that was imported in the middle of a turn or by an earlier release, and later again.
// Its value is the id of the later one, which stands for it in lists.
const LabelSuperseded = "superseded_by"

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
	Children   []string            `json:"children,omitempty"`
	Program    bool                `json:"program,omitzero"` // its turns are a program's steps
	ForkOf     string              `json:"fork_of,omitzero"`
	Format     string              `json:"format,omitzero"` // of the transcript, for an imported session
	Goal       string              `json:"goal,omitzero"`   // its beginning
	Labels     map[string]string   `json:"labels,omitempty"`
	Status     Status              `json:"status"`
	StopReason eventlog.StopReason `json:"stop_reason,omitzero"`
	Pending    []Pending           `json:"pending,omitempty"`
	// Unheard is [State.Unheard] while a turn has calls. A child may hold one before this session knows of it.
	Unheard []UnheardMessage `json:"unheard,omitempty"`
	// NeedsDriver and Deadline say when a runtime should take the session up.
	NeedsDriver bool           `json:"needs_driver,omitzero"`
	Deadline    eventlog.Time  `json:"deadline,omitzero"`
	Turns       int            `json:"turns"`
	Calls       map[string]int `json:"calls,omitempty"` // by tool, whether or not they ran
	Spend       Spend          `json:"spend"`
	Started     eventlog.Time  `json:"started,omitzero"`
	Updated     eventlog.Time  `json:"updated,omitzero"`
	// CopiedTurns are left out of Turns, Calls and Spend because another session counts them. Only package tally sets it.
	CopiedTurns int `json:"-"`
}

const summaryGoalRunes = 200

// SummaryOf is the summary of the [Fold] of some events, and takes less time to make.
func SummaryOf(session string, events iter.Seq2[eventlog.Event, error]) (Summary, error) {
	s := New(session)
	s.f.History.summaryOnly = true
	err := s.applyAll(events)
	return s.Summary(), err
}

// Summary sums the session up.
func (s *State) Summary() Summary {
	f := &s.f
	sum := Summary{
		Session: f.Session, Head: f.Head, Agent: f.Start.Agent, Model: f.Setup.Model, Parent: f.Start.Parent,
		Children: f.Children.ids(), Program: f.Setup.Program,
		Goal: beginning(f.Goal, summaryGoalRunes), Labels: maps.Clone(f.Labels), Status: s.Status(), Pending: s.Pending(),
		StopReason: s.StopReason(), NeedsDriver: s.NeedsDriver(), Deadline: s.Deadline(),
		Turns: f.Counts.Turns, Calls: maps.Clone(f.Made), Spend: f.Spend, Started: f.Clock.First, Updated: f.Clock.Last,
	}
	if len(f.Batch) > 0 {
		sum.Unheard = s.Unheard()
	}
	if f.Start.Origin != nil {
		sum.Format = f.Start.Origin.Format
	}
	if f.Fork != nil {
		sum.ForkOf = f.Fork.Parent
	}
	return sum
}

// beginning copies, so that a summary does not keep a long text alive.
func beginning(text string, n int) string {
	var start strings.Builder
	start.Grow(min(len(text), n))
	for _, r := range text {
		if n--; n < 0 {
			break
		}
		start.WriteRune(r)
	}
	return start.String()
}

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

// ToolCalls is the number of calls that the model made.
func (s Summary) ToolCalls() (n int) {
	for _, calls := range s.Calls {
		n += calls
	}
	return n
}
