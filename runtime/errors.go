package runtime

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Errors to test for with [errors.Is], besides those of package eventlog, such as [eventlog.ErrInvalid] and [eventlog.ErrBusy].
var (
	// ErrClosed means that the runtime was closed. The next [Open] picks its sessions up.
	ErrClosed = errors.New("the runtime is closed")
	// ErrExists is the [eventlog.ErrInvalid] of a session that was to be new.
	ErrExists = eventlog.Invalid(errors.New("there is a session with that id already"))
	// ErrEnded means that the session takes no more messages: see [eventlog.StopReason.Final].
	ErrEnded = errors.New("the session has ended")
	// ErrNotPending means that a call does not wait for the answer that was given.
	ErrNotPending = errors.New("the call does not wait for that answer")
	// ErrNewMessage means that an approval was not recorded, because the user has said more than the approver has [Seen].
	ErrNewMessage = errors.New("the user has said more since you looked; read that, and answer again")
	// ErrStillRunning means that a call in doubt cannot yet be resolved as not run, since its command has not ended.
	ErrStillRunning = errors.New("its command is still running")
	// ErrNotOurs means that the session was imported, or belongs to another agent.
	ErrNotOurs = errors.New("the session cannot be driven here")
)

func exists(session string) error { return fmt.Errorf("%s: %w", session, ErrExists) }

func imported(session string) error {
	return fmt.Errorf("%w: %s was imported from a transcript, so it can only be forked", ErrNotOurs, session)
}

// elsewhere reports whether an error means that some other runtime drives the session.
func elsewhere(err error) bool { return isAny(err, eventlog.ErrBusy, ErrNotOurs) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
