package compare

import (
	"cmp"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/tally"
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

	result string
}

func (s *Step) call() eventlog.ToolCall { return eventlog.ToolCall{Tool: s.Tool, Args: s.Args} }

// Trajectory is what [Diff] needs of a session.
type Trajectory struct {
	Summary projector.Summary
	// Steps leave out the replies that were rejected, and the answers to errands.
	Steps []Step
	// HiddenCalls is set for a transcript that has calls which are no steps, since they are written as text, and for a
	// trace that lacks their arguments.
	HiddenCalls bool
}

// TrajectoryOf folds a session.
func TrajectoryOf(session string, events iter.Seq2[eventlog.Event, error]) (*Trajectory, error) {
	t, s, batch := new(Trajectory), fold.New(session), 0
	var rows tally.Fold
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		if _, ends := e.Body.(*eventlog.TurnEnded); ends {
			t.close(batch, s.Batch())
		}
		repeated := s.Keyed(e.Key) > 0
		if err := cmp.Or(s.Apply(e), s.Understood()); err != nil {
			return nil, err
		}
		rows.Apply(e)
		switch b := e.Body.(type) {
		case *eventlog.UserSpoke:
			if !repeated {
				t.Steps = append(t.Steps, Step{Kind: StepUser, Turn: s.Counts().Turns + 1, Text: b.Content.Text()})
			}
		case *eventlog.ReplyCommitted:
			if text := s.Reply().Content.Text(); text != "" {
				t.Steps = append(t.Steps, Step{Kind: StepReply, Turn: s.Turn(), Text: text})
			}
			batch = len(t.Steps)
			for _, call := range s.Batch() {
				t.Steps = append(t.Steps, Step{Kind: StepCall, Turn: s.Turn(), Tool: call.Tool, Args: call.Args})
			}
		}
	}
	t.close(batch, s.Batch())
	origin := s.Started().Origin
	priced := projector.Tree{Top: (*projector.State)(s).Summary()}
	tally.SettleTree(&priced, func(sum projector.Summary) *tally.Session { return &tally.Session{Summary: sum, Rows: rows.Rows} })
	t.Summary, t.HiddenCalls = priced.Top, origin != nil && (origin.HiddenCalls || origin.MissingContent)
	return t, nil
}

// close gives their results to the calls that begin at a step.
func (t *Trajectory) close(first int, calls []fold.Call) {
	for i := range calls {
		if call := &calls[i]; call.Stage == fold.StageClosed {
			t.Steps[first+i].Outcome, t.Steps[first+i].result = call.Outcome, call.Result.Text()
		}
	}
}
