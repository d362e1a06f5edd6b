package filelog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// maxBatch bounds both the queue of appends and how many share a commit.
const maxBatch = 512

// appendRequest is one append in the committer's queue. A request with no runs only asks for a commit, to write out the
// cache.
type appendRequest struct {
	session string
	after   storage.Head
	runs    []run
	result  error
	done    chan struct{}
}

// stores reports whether the request has events, and has not been refused.
func (r *appendRequest) stores() bool { return r.result == nil && len(r.runs) > 0 }

// stream returns the session with the head that it has after this append.
func (r *appendRequest) stream() storage.Stream {
	return storage.Stream{Session: r.session, Head: r.runs[len(r.runs)-1].header.head}
}

// Append implements [storage.Engine]. It checks and compresses the records in the caller's goroutine, and then waits
// for the committer. eventlog.File says what happens after a failure.
func (f *File) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	if err := storage.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	return f.submit(ctx, &appendRequest{session: session, after: after, runs: packRuns(records)})
}

func (f *File) submit(ctx context.Context, req *appendRequest) error {
	req.done = make(chan struct{})
	if err := f.enqueue(ctx, req); err != nil {
		return FileError(f.Name, err)
	}
	return f.resultOf(req)
}

// resultOf waits for a queued request. It ignores the caller's context, since the commit is under way and the caller
// must learn its outcome.
func (f *File) resultOf(req *appendRequest) error {
	if !f.await(req.done) {
		return FileError(f.Name, boltfile.ErrWedged)
	}
	return req.result
}

// await waits for the committer to close done. It gives up once the file is wedged, since the committer may be stuck
// then.
func (f *File) await(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-f.db.Wedged():
		return false
	}
}

func (f *File) enqueue(ctx context.Context, req *appendRequest) error {
	f.closing.RLock()
	defer f.closing.RUnlock()
	switch {
	case f.lifetime.Err() != nil:
		return storage.ErrClosed
	case f.queue == nil:
		return errors.New("the log is open for reading only")
	}
	select {
	case f.queue <- req:
		return nil
	case <-f.db.Wedged():
		return boltfile.ErrWedged
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitLoop is the committer. It takes whatever is queued into one transaction. There is no timer: a lone append waits
// for nothing, and under load the queue fills while the disk syncs.
func (f *File) commitLoop() {
	defer close(f.committed)
	var poll <-chan time.Time
	if f.monitor != nil && f.monitor.polls {
		ticker := time.NewTicker(monitorInterval)
		defer ticker.Stop()
		poll = ticker.C
	}
	for contended := false; ; {
		select {
		case <-poll:
			_ = f.monitor.check() // the next commit reports it, after storing what the calls in flight have done
		case first, open := <-f.queue:
			if !open {
				f.commit(nil)
				return
			}
			if contended { // the others of the last commit are ready to run, and about to append again
				runtime.Gosched()
			}
			batch := []*appendRequest{first}
			for range len(f.queue) {
				batch = append(batch, <-f.queue)
			}
			if contended = len(batch) > 1; f.commit(batch) {
				f.opened.Preallocator.Extend(f.db)
			}
		}
	}
}

var (
	errNothingToWrite = errors.New("nothing to write")
	errCache          = errors.New("the cache cannot be written")
)

// commit writes a batch together with the pending cache entries, tells the watchers, and answers each request.
func (f *File) commit(batch []*appendRequest) (succeeded bool) {
	cached, err := f.cache.unwritten(), f.failure
	if err == nil {
		err = f.update(batch, cached)
	}
	if errors.Is(err, errCache) { // the cache is disposable, and nothing has been committed yet
		err = f.update(batch, nil)
	}
	// The check follows the commit, so that no effect starts on a file that left its path during the sync, and so that a
	// saved copy has the result of the very call that removed the file.
	if len(batch) > 0 || f.monitor != nil && f.monitor.polls {
		if lost := f.monitor.check(); lost != nil {
			f.failure, err = lost, lost
		}
	}
	f.cache.forget(cached)
	f.systemHead.forget(batch)
	for _, req := range slices.Backward(batch) {
		if err == nil && req.stores() {
			f.highWater.latest.Store(new(req.stream()))
			break
		}
	}
	for _, req := range batch {
		if err != nil {
			req.result = err
		} else if req.stores() {
			f.watchers.Publish(storage.Change{Stream: req.stream(), After: req.after.Seq})
		}
		close(req.done)
	}
	return err == nil
}

// update runs one write transaction. If that fails and leaves the file in an unknown state, it sets f.failure.
func (f *File) update(batch []*appendRequest, cached []*cacheEntry) error {
	var id int
	err := f.db.Update(f.inStore(func(s *store) error {
		id = s.tx.ID()
		return s.write(batch, cached)
	}))
	switch {
	case err == nil || errors.Is(err, errNothingToWrite):
		return nil
	case errors.Is(err, errCache):
		return err
	}
	if err = FileError(f.Name, err); !errors.Is(err, storage.ErrDamaged) && f.failedBeforeMeta(id) {
		return fmt.Errorf("%w; nothing was stored", err)
	}
	// The commit may be in memory and not on the disk, so nothing may build on it.
	f.failure = fmt.Errorf("%w; reopen the log to go on", err)
	return f.failure
}

// failedBeforeMeta reports whether a commit failed before it wrote its meta page. Until then a commit writes only to
// free pages, so nothing was stored.
func (f *File) failedBeforeMeta(commit int) (before bool) {
	return f.transact(func(tx *bolt.Tx) error {
		before = tx.ID() < commit
		return nil
	}) == nil && before
}

// write stores a batch in the transaction. A request that conflicts gets an error of its own, and the others go ahead.
func (s *store) write(batch []*appendRequest, cached []*cacheEntry) error {
	if boltfile.Guard(func() error { return s.putCached(cached) }) != nil {
		return errCache
	}
	dirty := len(cached) > 0
	for _, req := range batch {
		if len(req.runs) == 0 {
			continue
		}
		switch e, err := s.find(req.session); {
		case err != nil:
			req.result = err
		case e.Head != req.after:
			req.result = fmt.Errorf("append to session %s after event %d: %w", req.session, req.after.Seq, storage.ErrConflict)
		default:
			dirty = true
			if err := s.extend(e, req.runs); err != nil {
				return err
			}
		}
	}
	if !dirty {
		return errNothingToWrite
	}
	return s.tape.Flush()
}
