package operator

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
)

// Package runtime exports these errors under the same names, and says what each one means.
var (
	ErrExists       = eventlog.Invalid(errors.New("there is a session with that id already"))
	ErrEnded        = errors.New("the session has ended")
	ErrNotPending   = errors.New("the call does not wait for that answer")
	ErrKilled       = errors.New("the kill switch is on, so the call still waits, and can be approved once the switch is lifted")
	ErrStillRunning = errors.New("its command is still running")
	ErrLate         = errors.New("the call had stopped waiting, so the result is kept in the log but is not the one that the model got")
	ErrNotOurs      = errors.New("the session cannot be driven here")
)

// Exists is the [ErrExists] of a session.
func Exists(session string) error { return fmt.Errorf("%s: %w", session, ErrExists) }

// Imported is the [ErrNotOurs] of a session that came from a transcript.
func Imported(session string) error {
	return fmt.Errorf("%w: %s was imported or recorded from another program, so it can only be forked", ErrNotOurs, session)
}
