package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/procmark"
)

// An append that fails is tried again this often, after waits that double from the first: about a second in all.
const (
	maxAppendRetries = 6
	firstAppendWait  = 15 * time.Millisecond
)

// ErrStoredEarlier reports a success: an attempt that seemed to fail had stored the records. Others may have appended
// since.
var ErrStoredEarlier = errors.New("stored by an earlier try")

// Store appends records exactly once, and retries a transient failure. The error is an [eventlog.ErrConflict] if
// someone else appended first.
//
// An append that fails may still have been stored, and only the log can tell: it either takes the next attempt, or
// refuses it because the session has moved on. In that case Store looks for its own records, and returns
// [ErrStoredEarlier] if they are there.
func Store(ctx context.Context, log eventlog.Log, session string, after eventlog.Head, records []eventlog.Record) error {
	err := log.Append(ctx, session, after, records)
	for retry := 0; retry < maxAppendRetries && Transient(err) && ctx.Err() == nil; retry++ {
		time.Sleep(firstAppendWait << retry)
		if err = log.Append(ctx, session, after, records); errors.Is(err, eventlog.ErrConflict) {
			return lookFor(ctx, log, session, records[len(records)-1].Head, err)
		}
	}
	return err
}

// Transient reports whether an error of the log may go away if the operation is tried again.
func Transient(err error) bool {
	lasting := []error{
		eventlog.ErrConflict, eventlog.ErrClosed, eventlog.ErrDamaged, eventlog.ErrTooLarge, eventlog.ErrBusy, procmark.ErrOwnCommand,
		eventlog.ErrPruned,
	}
	return err != nil && !slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(err, target) })
}

// lookFor returns [ErrStoredEarlier] if the session has passed through head, and otherwise the conflict.
func lookFor(ctx context.Context, log eventlog.Log, session string, head eventlog.Head, conflict error) error {
	for record, err := range log.Read(ctx, session, head.Seq-1) {
		if err != nil {
			return fmt.Errorf("an append failed, and whether it was stored cannot be read: %w", err)
		}
		if record.Head == head {
			return ErrStoredEarlier
		}
		break
	}
	return conflict
}

// LoadOrNew returns the state to append after: the session's, or an empty one if the session has not begun.
func LoadOrNew(ctx context.Context, log eventlog.Log, session string) (*fold.State, error) {
	s, err := fold.Load(ctx, log, session)
	if errors.Is(err, eventlog.ErrNotFound) {
		return fold.New(session), nil
	}
	return s, err
}

// TooManyConflicts is the error of a writer that gives up, because others kept appending first.
func TooManyConflicts(session string, times int) error {
	return fmt.Errorf("session %s: %w, %d times in a row", session, eventlog.ErrConflict, times)
}
