package runtime

import (
	"context"
	"errors"
	"fmt"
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

// errStoredEarlier is a success: a try that seemed to fail had stored the records.
var errStoredEarlier = errors.New("stored by an earlier try")

// store appends records once, however often it has to try. A failed append may have been stored, and only the log
// can tell whether that is durable: by taking the next try, or by refusing it for a head that our records are in.
func store(ctx context.Context, log eventlog.Log, session string, after eventlog.Head, records []eventlog.Record) error {
	err := log.Append(ctx, session, after, records)
	for retry := 0; retry < maxAppendRetries && mayPass(err) && ctx.Err() == nil; retry++ {
		time.Sleep(firstAppendWait << retry)
		if err = log.Append(ctx, session, after, records); errors.Is(err, eventlog.ErrConflict) {
			return lookFor(ctx, log, session, records[len(records)-1].Head, err)
		}
	}
	return err
}

func mayPass(err error) bool {
	return err != nil && !isAny(err, eventlog.ErrConflict, eventlog.ErrClosed, eventlog.ErrDamaged, eventlog.ErrTooLarge, eventlog.ErrBusy, procmark.ErrOwnCommand)
}

// lookFor returns errStoredEarlier if the session has passed through head, and otherwise the conflict.
func lookFor(ctx context.Context, log eventlog.Log, session string, head eventlog.Head, conflict error) error {
	for record, err := range log.Read(ctx, session, head.Seq-1) {
		if err != nil {
			return fmt.Errorf("an append failed, and whether it was stored cannot be read: %w", err)
		}
		if record.Head == head {
			return errStoredEarlier
		}
		break
	}
	return conflict
}

// loadOrNew gives a session that has not begun an empty state.
func loadOrNew(ctx context.Context, log eventlog.Log, session string) (*fold.State, error) {
	s, err := fold.Load(ctx, log, session)
	if errors.Is(err, eventlog.ErrNotFound) {
		return fold.New(session), nil
	}
	return s, err
}
