package filelog

import (
	"context"
	"errors"
	"sync"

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
	buffer := bodyBuffers.Get().(*[usualBody]byte)
	err := f.submit(ctx, &appendRequest{session: session, after: after, runs: packRuns(buffer[:], records)})
	if err == nil { // Otherwise the committer may be stuck, and still have it.
		bodyBuffers.Put(buffer)
	}
	return err
}

// usualBody is room for most appends, once they are compressed.
const usualBody = 4 << 10

var bodyBuffers = sync.Pool{New: func() any { return new([usualBody]byte) }}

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
	case <-f.volume().db.Wedged():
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
	case <-f.volume().db.Wedged():
		return boltfile.ErrWedged
	case <-ctx.Done():
		return ctx.Err()
	}
}
