package effect

import (
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// Suspension is the error by which a tool, or its reconcile check, says that the call's result will come from outside.
type Suspension struct {
	// Within is how long the call waits. Zero means for ever.
	Within   time.Duration
	Note     string
	Question bool
	Choices  []string
}

func (s *Suspension) Error() string { return "the call is suspended: " + s.Note }

// suspensionOf returns the input for an error that is a [Suspension], and otherwise nil. The note is bounded, since
// it is listed wherever the call is.
func suspensionOf(call string, err error) *eventlog.CallSuspended {
	s, suspends := errors.AsType[*Suspension](err)
	if !suspends {
		return nil
	}
	return &eventlog.CallSuspended{
		Call: call, Within: eventlog.DurationOf(s.Within), Note: fmt.Sprintf("%.*s", MaxNote, s.Note), Question: s.Question, Choices: s.Choices,
	}
}

// MaxNote is the most characters in the note of a suspended call, or in a question.
const MaxNote = 4000
