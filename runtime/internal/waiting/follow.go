package waiting

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/storage"
)

const (
	// roundGap lets one round take in many commits, so that a busy log costs few reads and few appends to the journal.
	roundGap = 50 * time.Millisecond
	// pruneCheck is how often the open items are looked at for a prune that the log did not report as a change.
	pruneCheck = time.Minute
)

// following is the one follower that a feed's readers share.
type following struct {
	mu      sync.Mutex
	current *follower
}

// follower reconciles the sessions that change. It runs from when the first reader joins until the last has left.
type follower struct {
	readers int // under the lock of following
	// alive ends when the follower stops. Its cause says why.
	alive   context.Context
	stop    context.CancelCauseFunc
	stopped chan struct{}
}

// join returns a follower that reconciles every change from now on. The caller must call leave when it is done.
func (f *Feed) join(ctx context.Context) (*follower, error) {
	f.following.mu.Lock()
	defer f.following.mu.Unlock()
	fl := f.following.current
	if fl == nil || fl.alive.Err() != nil {
		fl = &follower{stopped: make(chan struct{})}
		fl.alive, fl.stop = context.WithCancelCause(context.Background())
		detach := context.AfterFunc(ctx, func() { fl.stop(ctx.Err()) }) // The caller may give up on a log that hangs.
		changes, err := f.log.Changes(fl.alive)
		if !detach() || err != nil {
			fl.stop(err)
			return nil, cmp.Or(ctx.Err(), err)
		}
		f.following.current = fl
		go func() {
			defer close(fl.stopped)
			fl.stop(f.follow(fl.alive, changes))
		}()
	}
	fl.readers++
	return fl, nil
}

func (f *Feed) leave(fl *follower) {
	f.following.mu.Lock()
	fl.readers--
	last := fl.readers == 0
	if last {
		fl.stop(nil)
	}
	f.following.mu.Unlock()
	if last {
		<-fl.stopped
	}
}

// follow returns only with an error.
func (f *Feed) follow(ctx context.Context, changes <-chan eventlog.Change) error {
	ticker := time.NewTicker(pruneCheck)
	defer ticker.Stop()
	var round []eventlog.Change
	for {
		var err error
		select {
		case <-ticker.C:
			err = f.clearPruned(ctx)
		case change, open := <-changes:
			if !open {
				return cmp.Or(ctx.Err(), eventlog.ErrClosed)
			}
			if round = append(round, change); !change.More {
				err, round = f.followRound(ctx, round), nil
				_ = sleep.For(ctx, roundGap)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (f *Feed) followRound(ctx context.Context, round []eventlog.Change) error {
	waited := map[string]bool{}
	err := f.withJournal(ctx, func(j *journal) error {
		for _, change := range round {
			waited[change.Session] = len(j.Open[change.Session]) > 0
		}
		return nil
	})
	if err != nil {
		return err
	}
	var (
		sessions       []string
		marked, pruned bool
	)
	for _, change := range round {
		marked = marked || strings.HasPrefix(change.Session, eventlog.CopyPrefix)
		pruned = pruned || strings.HasPrefix(change.Session, eventlog.TombstonePrefix)
		if !strings.HasPrefix(change.Session, eventlog.SystemPrefix) && (waited[change.Session] || f.mayHaveBegunWait(ctx, change)) {
			sessions = append(sessions, change.Session)
		}
	}
	switch _, err := f.reconcile(ctx, sessions); {
	case err != nil:
		return err
	case marked: // A mark pauses sessions without changing them, and its id does not say which.
		return f.sweep(ctx)
	case pruned:
		return f.clearPruned(ctx)
	}
	return nil
}

// mayHaveBegunWait reads a change's events. If that fails, the session is folded, which reports the error.
func (f *Feed) mayHaveBegunWait(ctx context.Context, change eventlog.Change) bool {
	for e, err := range eventlog.Events(f.log.Read(ctx, change.Session, change.After)) {
		if err != nil || mayBeginWait(e.Body) {
			return true
		}
		if e.Seq >= change.Head.Seq {
			break
		}
	}
	if f.sweeper.unmarked.Load() {
		return false
	}
	// An import marks a session as a copy, and only then stores its events, which need not say that it waits.
	mark, err := f.log.Head(ctx, storage.CopyMarkID(change.Session))
	return err != nil || mark.Seq > 0
}
