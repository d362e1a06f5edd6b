package projector

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// State is where a session stands after some of its events. It is not safe for concurrent use.
// The slices, maps and pointers that its methods return are its own, unless they say otherwise: read them, and change nothing.
type State fold.State

func (s *State) folded() *fold.State { return (*fold.State)(s) }

// New returns the state of a session with no events.
func New(session string) *State { return (*State)(fold.New(session)) }

// Fold applies events to a new state.
func Fold(session string, events iter.Seq2[eventlog.Event, error]) (*State, error) {
	s, err := fold.Fold(session, events)
	return (*State)(s), err
}

// Load folds a session from the log, starting from its snapshot if it has a good one.
func Load(ctx context.Context, log eventlog.Log, session string) (*State, error) {
	s, err := fold.Load(ctx, log, session)
	return (*State)(s), err
}

// Apply moves the state on by the session's next event.
func (s *State) Apply(e eventlog.Event) error { return s.folded().Apply(e) }

// CatchUp brings the state up to date with the log, so that it is what [Load] would return now.
func (s *State) CatchUp(ctx context.Context, log eventlog.Log) error {
	return s.folded().Refresh(ctx, log)
}

// Session is the session's id.
func (s *State) Session() string { return s.folded().Session() }

// Head is the place of the last event that was applied.
func (s *State) Head() eventlog.Head { return s.folded().Head() }

// Started is the session's first event, as it was recorded.
func (s *State) Started() *eventlog.Started { return s.folded().Started() }

// Setup is the model, prompt and tools: those of the start, or of the latest change.
func (s *State) Setup() *eventlog.Setup { return s.folded().Setup() }

// Policy is the policy in force, as JSON text.
func (s *State) Policy() string { return s.folded().Policy() }

// Labels are those of the start, with every later change.
func (s *State) Labels() map[string]string { return s.folded().Labels() }

// Goal is the one given at the start, or else the first user message.
func (s *State) Goal() string { return s.folded().Goal() }

// Turn is the number of the turn under way, or between turns, of the next one. The first is 1.
func (s *State) Turn() int { return s.folded().Turn() }

// Counts are what a session has used, besides tokens and time: Turns, TurnsSinceMessage, ModelCalls and ToolCalls.
type Counts = fold.Counts

// Counts are the turns and calls so far.
func (s *State) Counts() Counts { return s.folded().Counts() }

// Spend is what replies are known to have used. Its Usage and Cost are nil until a reply reports some. Unmetered and
// Unpriced count the replies for which they are not known, and Interrupted the model calls that broke off.
type Spend = fold.Spend

// Spend is the tokens and money so far.
func (s *State) Spend() Spend { return s.folded().Spend() }
