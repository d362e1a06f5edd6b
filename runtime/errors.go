package runtime

import (
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Errors to test for with [errors.Is], besides those of package eventlog, such as [eventlog.ErrBusy].
var (
	// ErrClosed means that the runtime was closed. The next [Open] picks its sessions up.
	ErrClosed = errors.New("the runtime is closed")
	// ErrInvalid means that a request is wrong in itself, as an empty message is. Nothing was recorded.
	ErrInvalid = errors.New("invalid")
	// ErrExists is the ErrInvalid of a session that was to be new.
	ErrExists = invalid(errors.New("there is a session with that id already"))
	// ErrEnded means that the session takes no more messages: see [eventlog.StopReason.Final].
	ErrEnded = errors.New("the session has ended")
	// ErrNotPending means that a call does not wait for the answer that was given.
	ErrNotPending = errors.New("the call does not wait for that answer")
	// ErrNotOurs means that the session was imported, or belongs to another agent.
	ErrNotOurs = errors.New("the session cannot be driven here")
)

// invalid marks an error, if there is one, as an [ErrInvalid], and keeps its text.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }

func exists(session string) error { return fmt.Errorf("%s: %w", session, ErrExists) }

func imported(session string) error {
	return fmt.Errorf("%w: %s was imported from a transcript, so it can only be forked", ErrNotOurs, session)
}

// elsewhere reports whether an error means that some other runtime drives the session.
func elsewhere(err error) bool { return isAny(err, eventlog.ErrBusy, ErrNotOurs) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
