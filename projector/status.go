package projector

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Status is a session's state in one word. It is a string.
type Status = fold.Status

// The statuses.
const (
	StatusRunning   = fold.StatusRunning // it has work to do, whether or not a driver is doing it
	StatusWaiting   = fold.StatusWaiting // for a person, or for the result of a suspended call
	StatusPaused    = fold.StatusPaused
	StatusCompleted = fold.StatusCompleted
	StatusStopped   = fold.StatusStopped
	StatusFailed    = fold.StatusFailed
)

// Status is the session's state in one word. A request to pause or stop counts once nothing is in flight,
// even if no driver is there to record that it has taken effect.
func (s *State) Status() Status { return s.folded().Status() }

// StopReason is why the session has nothing more to do, or empty if it has.
func (s *State) StopReason() eventlog.StopReason { return s.folded().StopReason() }

// Ended is the event with which the session ended, or nil if it has more to do.
func (s *State) Ended() *eventlog.Ended { return s.folded().Ended() }
