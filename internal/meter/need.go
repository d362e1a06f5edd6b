package meter

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// Need describes a call that a session is about to start. It is a tool call if Call is set, and otherwise a model call.
type Need struct {
	Session string
	Call    string
	// ToolCalls is how many tool calls the session would have running, including this one.
	ToolCalls int
	Model     string
	Request   int
	Usage     eventlog.Usage // as it is expected to be
	// Guessed is the part of the expected input that the provider has never counted.
	Guessed int64
	// HourCache is set if the session has written to a provider's one-hour cache.
	HourCache bool
	// MaxOutput is the model's own maximum, and Limit is what the session's budgets pay for. Either may be zero.
	MaxOutput, Limit int
	// Free is set for a call that takes no slot: the start of a child, or a step of a program.
	Free bool
	// Since is when the session began to wait, if it has.
	Since eventlog.Time
	// Wake gets a signal, without blocking, when there may be room.
	Wake chan<- struct{}
}

// NeedOf describes the tool call with the given id, or the session's next model call if the id is empty.
func NeedOf(s *fold.State, call string) Need {
	need := Need{Session: s.Session(), Call: call}
	_, need.Since = s.Throttled()
	if call != "" {
		need.ToolCalls, need.Free = UseOf(s).ToolCalls+1, s.Call(call) != nil && s.ChildFor(s.Call(call)) != ""
	} else {
		need.Free = !s.Mode().UsesModel()
		need.Model, need.Request = s.Model(), s.Counts().ModelCalls+1
		expected := controls.ExpectedCall(s)
		need.Usage, need.Guessed = eventlog.Usage{Input: expected.Input, Output: expected.Output}, expected.Guessed
		need.HourCache = expected.HourCache
	}
	return need
}

func (n *Need) call() allowance.Call {
	return allowance.Call{Input: n.Usage.Input, Guessed: n.Guessed, Output: n.Usage.Output, HourCache: n.HourCache}
}

// Use is the slots that a session holds. An idle session has the zero Use.
type Use struct {
	Working   bool
	ModelCall bool
	ToolCalls int
	// Waiting is set while the session keeps its place in a queue.
	Waiting bool
}

// UseOf returns what a session holds in a state.
func UseOf(s *fold.State) Use {
	throttled, _ := s.Throttled()
	use := Use{Working: s.NeedsDriver(), ModelCall: s.Phase() == fold.PhaseAsked && s.Mode().UsesModel(), Waiting: throttled != nil && !throttled.Refused}
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		switch {
		case batch[i].Stage != fold.StageRunning:
		case batch[i].Child != "": // the child needs the parent's slots, or it could wait for ever
			use.Working = false
		default:
			use.ToolCalls++
		}
	}
	return use
}
