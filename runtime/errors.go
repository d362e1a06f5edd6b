package runtime

import (
	"errors"

	"github.com/agentlog/agentlog/runtime/internal/driver"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// Errors to test for with [errors.Is], besides those of package eventlog, such as [eventlog.ErrInvalid] and
// [eventlog.ErrBusy].
var (
	// ErrClosed means that the runtime was closed. The next [Open] picks its sessions up.
	ErrClosed = driver.ErrClosed
	// ErrExists is the [eventlog.ErrInvalid] of a session that was to be new.
	ErrExists = operator.ErrExists
	// ErrEnded means that the session takes no more messages: see [eventlog.StopReason.Final].
	ErrEnded = operator.ErrEnded
	// ErrNotPending means that a call does not wait for the answer that was given. Its message says who has
	// answered the call, how, and what became of it.
	ErrNotPending = operator.ErrNotPending
	// ErrKilled means that an approval was not recorded, because the kill switch is on. The call still waits.
	ErrKilled = operator.ErrKilled
	// ErrNewMessage means that an approval was not recorded, because the user has said more than the approver has [Seen].
	ErrNewMessage = errors.New("the user has said more since you looked; read that, and answer again")
	// ErrStillRunning means that a call in doubt cannot yet be resolved as not run, since its command has not ended.
	ErrStillRunning = operator.ErrStillRunning
	// ErrNotOurs means that the session was imported, or belongs to another agent.
	ErrNotOurs = operator.ErrNotOurs
)

// ErrInDoubt is what a tool wraps in its error when it cannot tell whether the call took effect,
// as when a connection is lost after the request was sent. The call is then settled as after a crash.
var ErrInDoubt = effect.ErrInDoubt
