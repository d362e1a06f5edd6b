package storage

import (
	"errors"
	"fmt"
)

// Errors to test for with [errors.Is].
var (
	// ErrInvalid means that an argument is wrong in itself, as an empty message or a policy with an unknown key is.
	// Nothing was done. Every package of this module uses it.
	ErrInvalid = errors.New("invalid")
	// ErrConflict means that the session's head is not the expected one. Nothing was written.
	ErrConflict = errors.New("the session has moved on")
	// ErrBusy means that another holds the session's lease, or the log's file.
	ErrBusy = errors.New("busy")
	// ErrNotFound means that the log has no such session.
	ErrNotFound = errors.New("no such session")
	// ErrPruned means that a session was removed on purpose, and has left a [Tombstone]. Its id cannot be used again.
	ErrPruned = errors.New("was pruned")
	// ErrDamaged means that stored bytes are not what was written.
	ErrDamaged = errors.New("damaged")
	// ErrBadPages is the ErrDamaged of a file whose structure is broken.
	ErrBadPages = fmt.Errorf("%w in its structure", ErrDamaged)
	// ErrNotLog means that a file is something other than an agentlog log.
	ErrNotLog = errors.New("not an agentlog log")
	// ErrTooNew means that a later release is needed to do what was asked.
	ErrTooNew = errors.New("needs a newer release of agentlog")
	// ErrTooLarge means that an event, a message, an append or a file is past its limit, which the error names.
	ErrTooLarge = errors.New("too large")
	// ErrClosed means that the log was closed.
	ErrClosed = errors.New("the log is closed")
)

func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// Invalid makes an error an [ErrInvalid] too, and keeps its text. Nil stays nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }
