package filelog

import (
	"cmp"
	"context"
	"iter"

	"github.com/agentlog/agentlog/internal/storage"
)

// batchedFile holds appends back until there are enough to share a commit, or until something is read. With a commit
// for each append, commits would take most of the time of copying a log of short sessions.
type batchedFile struct {
	*File
	waiting []*appendRequest
	size    int
	err     error
}

func (b *batchedFile) Append(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	const maxWaiting = 4 << 20
	if b.err = cmp.Or(b.err, storage.CheckAppend(ctx, session, after, records)); b.err != nil || len(records) == 0 {
		return b.err
	}
	b.waiting = append(b.waiting, &appendRequest{session: session, after: after, runs: packRuns(nil, records), done: make(chan struct{})})
	for _, record := range records {
		b.size += len(record.Data)
	}
	if len(b.waiting) < maxBatch && b.size < maxWaiting {
		return nil
	}
	return b.flush()
}

func (b *batchedFile) flush() error {
	var queued []*appendRequest
	for _, req := range b.waiting {
		if b.err = cmp.Or(b.err, b.enqueue(b.lifetime, req)); b.err != nil {
			break
		}
		queued = append(queued, req)
	}
	for _, req := range queued {
		b.err = cmp.Or(b.err, b.resultOf(req))
	}
	b.waiting, b.size = nil, 0
	return b.err
}

func (b *batchedFile) Head(ctx context.Context, session string) (storage.Head, error) {
	if err := b.flush(); err != nil {
		return storage.Head{}, err
	}
	return b.File.Head(ctx, session)
}

func (b *batchedFile) Read(ctx context.Context, session string, after uint64) iter.Seq2[storage.Record, error] {
	return afterFlush(b, b.File.Read(ctx, session, after))
}

func (b *batchedFile) Sessions(ctx context.Context) iter.Seq2[storage.Stream, error] {
	return afterFlush(b, b.File.Sessions(ctx))
}

func afterFlush[T any](b *batchedFile, read iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := b.flush(); err != nil {
			yield(*new(T), err)
			return
		}
		read(yield)
	}
}
