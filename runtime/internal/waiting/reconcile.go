package waiting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

const (
	// maxBatch is how many sessions share one append to the journal.
	maxBatch = 256
	// maxTries bounds the conflicts of one batch. Each means that another process has recorded something.
	maxTries = 256
)

// Feed is the feed of one log, which all the readers of an operator share. It does nothing while it has no reader.
type Feed struct {
	recorder *operator.Recorder
	log      eventlog.Log
	logger   *slog.Logger

	// mu is held from reading the journal until appending to it.
	mu      sync.Mutex
	journal *journal

	sweeper   sweeper
	following following
}

// New returns the feed of a recorder's log.
func New(recorder *operator.Recorder, logger *slog.Logger) *Feed {
	return &Feed{recorder: recorder, log: recorder.Log, logger: logger}
}

// withJournal calls use with the journal as the log has it now. use must keep nothing of it.
func (f *Feed) withJournal(ctx context.Context, use func(*journal) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.journal == nil {
		f.journal = cachedJournal(ctx, f.log)
	}
	if err := f.journal.catchUp(ctx, f.log); err != nil {
		return err
	}
	return use(f.journal)
}

// openIDs returns the ids of the open items, by session.
func (f *Feed) openIDs(ctx context.Context) (ids map[string][]string, err error) {
	err = f.withJournal(ctx, func(j *journal) error {
		ids = make(map[string][]string, len(j.Open))
		for session, open := range j.Open {
			for _, placed := range open {
				ids[session] = append(ids[session], placed.Entry.ID)
			}
		}
		return nil
	})
	return ids, err
}

// isUnreadable reports whether an error is the fault of one session, and so must not stop the feed.
func isUnreadable(err error) bool {
	return errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooNew)
}

func isGone(err error) bool {
	return errors.Is(err, eventlog.ErrPruned) || errors.Is(err, eventlog.ErrNotFound)
}

// look returns what a session waits for now. One that is gone waits for nothing.
func (f *Feed) look(ctx context.Context, session string) ([]item, error) {
	s, err := fold.Load(ctx, f.log, session)
	if isGone(err) {
		return nil, nil
	}
	if err == nil {
		err = s.CheckVersion()
	}
	if err != nil {
		return nil, err
	}
	return itemsOf(s), nil
}

// reconcile makes the journal agree with some sessions. It returns those that cannot be read, whose entries it leaves as
// they are.
func (f *Feed) reconcile(ctx context.Context, sessions []string) (unreadable map[string]bool, err error) {
	unreadable = map[string]bool{}
	for batch := range slices.Chunk(sessions, maxBatch) {
		for tries := 1; len(batch) > 0; tries++ {
			// The journal is read before the sessions. So if the append succeeds, no entry came from a later state.
			err := f.withJournal(ctx, func(j *journal) (err error) {
				batch, err = f.record(ctx, j, batch, unreadable)
				return err
			})
			if err != nil && (!errors.Is(err, eventlog.ErrConflict) || tries == maxTries) {
				return nil, fmt.Errorf("record what waits: %w", err)
			}
		}
	}
	return unreadable, nil
}

// record makes one attempt to store how some sessions differ from the journal. If the append fails, it returns the
// sessions that differed.
func (f *Feed) record(ctx context.Context, j *journal, sessions []string, unreadable map[string]bool) (left []string, err error) {
	var entries []entry
	for _, session := range sessions {
		items, err := f.look(ctx, session)
		if isUnreadable(err) {
			f.logger.ErrorContext(ctx, "agentlog: what a session waits for cannot be told", "session", session, "error", err)
			unreadable[session] = true
		} else if err != nil {
			return sessions, err
		} else if more := j.differences(session, items); len(more) > 0 {
			entries, left = append(entries, more...), append(left, session)
		}
	}
	if len(entries) == 0 {
		return nil, nil
	}
	if err := j.store(ctx, f.log, eventlog.At(f.recorder.Now()), entries); err != nil {
		return left, err
	}
	return nil, nil
}

// clearPruned clears the items of the sessions that the log no longer has.
func (f *Feed) clearPruned(ctx context.Context) error {
	open, err := f.openIDs(ctx)
	if err != nil {
		return err
	}
	var gone []string
	for _, session := range sorting.Keys(open) {
		if head, err := f.log.Head(ctx, session); err != nil && !isUnreadable(err) {
			return err
		} else if err == nil && head.Seq == 0 {
			gone = append(gone, session)
		}
	}
	_, err = f.reconcile(ctx, gone)
	return err
}
