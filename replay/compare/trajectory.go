package compare

import (
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// StepKind is what a step is.
type StepKind string

// The kinds of step.
const (
	StepCall  StepKind = "call"
	StepUser  StepKind = "user"  // a message of the user's
	StepReply StepKind = "reply" // the model's words
)

// Step is one thing that was done or said.
type Step struct {
	Kind StepKind `json:"kind"`
	Turn int      `json:"turn"`
	Tool string   `json:"tool,omitzero"`
	// Args are as the model wrote them. Outcome is empty while the call is open.
	Args    string           `json:"args,omitzero"`
	Outcome eventlog.Outcome `json:"outcome,omitzero"`
	Text    string           `json:"text,omitzero"`
	// Result is the text of a finished call's result.
	Result string `json:"-"`
}

func (s *Step) call() eventlog.ToolCall { return eventlog.ToolCall{Tool: s.Tool, Args: s.Args} }

// Trajectory is what [Diff] needs of a session.
type Trajectory struct {
	Summary projector.Summary
	// Steps leave out rejected replies, and the answers to auxiliary calls such as summaries.
	Steps []Step
	// HiddenCalls is set if some calls are missing from Steps, because a transcript has them as plain text. It is also
	// set for a trace that lacks the calls' arguments.
	HiddenCalls bool
}

// TrajectoryOf reads a session from its first event.
func TrajectoryOf(session string, events iter.Seq2[eventlog.Event, error]) (*Trajectory, error) {
	var (
		t     = new(Trajectory)
		r     = timeline.NewReader(session)
		rows  tally.Fold
		calls = map[int]*timeline.Call{} // by the index of their steps
	)
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		step, err := r.Add(e)
		if err != nil {
			return nil, err
		}
		rows.Apply(e)
		switch b := e.Body.(type) {
		case *eventlog.UserSpoke:
			if !step.Repeat {
				t.Steps = append(t.Steps, Step{Kind: StepUser, Turn: r.State.Counts().Turns + 1, Text: b.Content.Text()})
			}
		case *eventlog.ReplyExtended:
			t.addReply(&timeline.Attempt{Turn: step.Turn, Reply: &b.More, Calls: step.Added}, calls)
		case *eventlog.ReplyCommitted:
			if step.Attempt != nil {
				t.addReply(step.Attempt, calls)
			}
		}
	}
	for i, call := range calls {
		if call.Finished() {
			t.Steps[i].Outcome, t.Steps[i].Result = call.Outcome, call.Result.Text()
		}
	}
	origin := r.State.Started().Origin
	priced := lineage.Tree{Top: (*projector.State)(r.State).Summary()}
	tally.SettleTree(&priced, func(sum projector.Summary) *tally.Session { return &tally.Session{Summary: sum, Rows: rows.Rows} })
	t.Summary, t.HiddenCalls = priced.Top, origin != nil && (origin.HiddenCalls || origin.MissingContent)
	return t, nil
}

// addReply adds the steps of a committed reply. It notes each call in calls, since its result is yet to come.
func (t *Trajectory) addReply(a *timeline.Attempt, calls map[int]*timeline.Call) {
	if text := a.Reply.Content.Text(); text != "" {
		t.Steps = append(t.Steps, Step{Kind: StepReply, Turn: a.Turn, Text: text})
	}
	for _, call := range a.Calls {
		calls[len(t.Steps)] = call
		t.Steps = append(t.Steps, Step{Kind: StepCall, Turn: a.Turn, Tool: call.Tool, Args: call.Proposed.Args})
	}
}
