package storage

import (
	"errors"
	"fmt"
)

// These errors are documented under the same names in package eventlog.
var (
	ErrInvalid  = errors.New("invalid")
	ErrConflict = errors.New("the session has moved on")
	ErrBusy     = errors.New("busy")
	ErrNotFound = errors.New("no such session")
	ErrPruned   = errors.New("was pruned")
	ErrDamaged  = errors.New("damaged")
	ErrBadPages = fmt.Errorf("%w in its structure", ErrDamaged)
	ErrNotLog   = errors.New("not an agentlog log")
	ErrTooNew   = errors.New("needs a newer release of agentlog")
	ErrTooLarge = errors.New("too large")
	ErrClosed   = errors.New("the log is closed")
)

// Damaged formats an error that matches [ErrDamaged].
func Damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// Invalid returns an error with the same text that also matches [ErrInvalid]. It returns nil for nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return invalidError{err}
}

type invalidError struct{ error }

func (e invalidError) Unwrap() []error { return []error{e.error, ErrInvalid} }
