package eventlog

import "github.com/agentlog/agentlog/internal/storage"

// Errors to test for with [errors.Is].
var (
	// ErrInvalid means that an argument is wrong in itself, such as an empty message or a policy with an unknown key.
	// Nothing was done. Every package of this module uses it.
	ErrInvalid = storage.ErrInvalid
	// ErrConflict means that the session's head is not the expected one. Nothing was written.
	ErrConflict = storage.ErrConflict
	// ErrBusy means that someone else holds the session's lease, or the log's file.
	ErrBusy = storage.ErrBusy
	// ErrNotFound means that the log has no such session.
	ErrNotFound = storage.ErrNotFound
	// ErrPruned means that a session was removed on purpose, and has left a [Tombstone]. Its id cannot be used again.
	ErrPruned = storage.ErrPruned
	// ErrDamaged means that stored bytes are not what was written.
	ErrDamaged = storage.ErrDamaged
	// ErrBadPages is the ErrDamaged of a file whose structure is broken.
	ErrBadPages = storage.ErrBadPages
	// ErrNotLog means that a file is something other than an agentlog log.
	ErrNotLog = storage.ErrNotLog
	// ErrTooNew means that a later release is needed to do what was asked.
	ErrTooNew = storage.ErrTooNew
	// ErrTooLarge means that an event, a message, an append or a file is past its limit, which the error names.
	ErrTooLarge = storage.ErrTooLarge
	// ErrClosed means that the log was closed.
	ErrClosed = storage.ErrClosed
)

// Invalid returns an error with the same text that also matches [ErrInvalid]. It returns nil for nil.
func Invalid(err error) error { return storage.Invalid(err) }
