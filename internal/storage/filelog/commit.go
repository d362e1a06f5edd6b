package filelog

import (
	"errors"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// commitLoop is the committer. It writes one batch after another, each in one transaction. A lone append waits for
// nothing, and under load the queue fills while the disk syncs.
func (f *File) commitLoop() {
	defer close(f.committed)
	var poll <-chan time.Time
	if f.monitor != nil && f.monitor.polls {
		ticker := time.NewTicker(monitorInterval)
		defer ticker.Stop()
		poll = ticker.C
	}
	var gather gatherer
	for {
		select {
		case <-poll:
			_ = f.monitor.check() // the next commit reports it, after storing what the calls in flight have done
		case task := <-f.tasks:
			task()
		case first, open := <-f.queue:
			if !open {
				f.commit(nil)
				return
			}
			batch := gather.batch(first, f.queue)
			start := time.Now()
			waiting, succeeded := f.commit(batch)
			gather.committed(len(batch)+waiting, time.Since(start))
			if succeeded {
				f.volume().Preallocator.Extend(f.volume().db)
			}
		}
	}
}

var (
	errNothingToWrite = errors.New("nothing to write")
	errCache          = errors.New("the cache cannot be written")
)

// commit writes a batch together with the pending cache entries, tells the watchers, and answers each request. It
// also returns how many other requests were waiting by then.
func (f *File) commit(batch []*appendRequest) (waiting int, succeeded bool) {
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
	waiting = len(f.queue) // before this batch's sessions can append again
	for _, req := range batch {
		if err != nil {
			req.result = err
		} else if req.stores() {
			f.watchers.Publish(storage.Change{Stream: req.stream(), After: req.after.Seq})
		}
		close(req.done)
	}
	return waiting, err == nil
}

// update runs one write transaction. If that fails and leaves the file in an unknown state, it sets f.failure.
func (f *File) update(batch []*appendRequest, cached []*cacheEntry) error {
	var id int
	v := f.volume()
	err := v.db.Update(v.inStore(func(s *store) error {
		id = s.tx.ID()
		return s.write(batch, cached, f.fenced.Load())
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
func (s *store) write(batch []*appendRequest, cached []*cacheEntry, erasing *replacements) error {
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
		case erasing.isFenced(req.session):
			req.result = fmt.Errorf("session %s is %w: it is being erased", req.session, storage.ErrBusy)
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
