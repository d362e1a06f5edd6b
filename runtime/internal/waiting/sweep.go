package waiting

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/projector"
)

// cacheAgreed names the cached fingerprints, which spare a new process from looking at every session.
const cacheAgreed = "waiting.agreed.1." + fold.Version

// fingerprint stands for a session's head, its copy marks and the ids of its open entries. The first two decide what the
// session waits for. So once the journal has been seen to agree with it, the same fingerprint means that it agrees still.
type fingerprint [8]byte

// sweeper remembers the fingerprints with which the last sweep ended.
type sweeper struct {
	mu     sync.Mutex
	agreed map[fingerprint]bool
	// uncached counts the fingerprints that are new since they were last put in the cache.
	uncached int
	// unmarked is set if the last sweep found no copy mark in the log. A new mark is followed by a sweep.
	unmarked atomic.Bool
}

// listing is the heads of a log's sessions, the oldest first, and of its copy marks.
type listing struct {
	sessions []eventlog.Stream
	marks    map[string]eventlog.Hash
}

func (f *Feed) list(ctx context.Context) (listing, error) {
	l := listing{marks: map[string]eventlog.Hash{}}
	for stream, err := range f.log.Sessions(ctx) {
		switch {
		case isUnreadable(err):
			f.logger.ErrorContext(ctx, "agentlog: what a session waits for cannot be told", "error", err)
		case err != nil:
			return l, err
		case strings.HasPrefix(stream.Session, eventlog.CopyPrefix):
			l.marks[stream.Session] = stream.Head.Hash
		case !strings.HasPrefix(stream.Session, eventlog.SystemPrefix):
			l.sessions = append(l.sessions, stream)
		}
	}
	slices.Reverse(l.sessions)
	return l, nil
}

func (l *listing) fingerprint(stream eventlog.Stream, open []string) fingerprint {
	text := append(make([]byte, 0, 4*sha256.Size), stream.Head.Hash[:]...)
	if len(l.marks) > 0 {
		all, own := l.marks[storage.CopyMarkID(eventlog.AllSessions)], l.marks[storage.CopyMarkID(stream.Session)]
		if all != (eventlog.Hash{}) || own != (eventlog.Hash{}) {
			text = append(append(text, all[:]...), own[:]...)
		}
	}
	for _, id := range open {
		text = append(text, id...)
	}
	digest := sha256.Sum256(text)
	return fingerprint(digest[:])
}

// sweep makes the journal agree with every session. It lists their heads, reads the index of those that have changed
// since an earlier sweep, and folds only those among them that wait or did.
func (f *Feed) sweep(ctx context.Context) error {
	sw := &f.sweeper
	sw.mu.Lock()
	defer sw.mu.Unlock()
	if sw.agreed == nil {
		sw.load(ctx, f.log)
	}
	open, err := f.openIDs(ctx)
	if err != nil {
		return err
	}
	l, err := f.list(ctx)
	if err != nil {
		return err
	}
	sw.unmarked.Store(len(l.marks) == 0)
	agreed := make(map[fingerprint]bool, len(l.sessions))
	var suspects []eventlog.Stream
	for _, stream := range l.sessions {
		mark, waited := l.fingerprint(stream, open[stream.Session]), len(open[stream.Session]) > 0
		if delete(open, stream.Session); sw.agreed[mark] {
			agreed[mark] = true
		} else if sw.uncached++; waited || f.mayWait(ctx, stream) {
			suspects = append(suspects, stream)
		} else {
			agreed[mark] = true
		}
	}
	sessions := sorting.Keys(open) // These are no longer listed.
	for _, stream := range suspects {
		sessions = append(sessions, stream.Session)
	}
	unreadable, err := f.reconcile(ctx, sessions)
	if err == nil && len(suspects) > 0 {
		open, err = f.openIDs(ctx)
	}
	if err != nil {
		return err
	}
	for _, stream := range suspects {
		if !unreadable[stream.Session] {
			agreed[l.fingerprint(stream, open[stream.Session])] = true
		}
	}
	sw.keep(ctx, f.log, agreed)
	return nil
}

// mayWait asks the session index. If that fails, the session is folded, which reports the error.
func (f *Feed) mayWait(ctx context.Context, stream eventlog.Stream) bool {
	sum, err := projector.Summarize(ctx, f.log, stream)
	return err != nil || mayHaveItems(&sum)
}

func (sw *sweeper) load(ctx context.Context, log eventlog.Log) {
	value := log.Cache().Get(ctx, cacheAgreed, Stream)
	sw.agreed = make(map[fingerprint]bool, len(value)/len(fingerprint{}))
	for part := range slices.Chunk(value, len(fingerprint{})) {
		if len(part) == len(fingerprint{}) {
			sw.agreed[fingerprint(part)] = true
		}
	}
}

// keep takes the result of a sweep. It is cached only once a hundredth of it is new, since the value is written whole.
func (sw *sweeper) keep(ctx context.Context, log eventlog.Log, agreed map[fingerprint]bool) {
	if sw.agreed = agreed; sw.uncached <= len(agreed)/100 {
		return
	}
	value := make([]byte, 0, len(agreed)*len(fingerprint{}))
	for mark := range agreed {
		value = append(value, mark[:]...)
	}
	log.Cache().Put(ctx, cacheAgreed, Stream, value)
	sw.uncached = 0
}
