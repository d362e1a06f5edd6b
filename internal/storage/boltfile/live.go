package boltfile

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// maxStall is about half the longest that a walk keeps a writer waiting.
	maxStall = 25 * time.Millisecond
	// maxWalks is ample, since a writer has to wait only when its file doubles or gains a gibibyte.
	maxWalks = 32
)

var errGaveWay = errors.New("the file grew too fast to be checked; try again")

// CheckLivePages is [CheckPages] for a file that db is writing. A read transaction keeps the pages of one
// commit in place. It also keeps the writer from growing its memory map, so then the walk gives way and starts again.
func CheckLivePages(ctx context.Context, w *Writer) error {
	err := errGaveWay
	for walks := 0; walks < maxWalks && errors.Is(err, errGaveWay); walks++ {
		err = walkLive(ctx, w)
	}
	return err
}

func walkLive(ctx context.Context, w *Writer) error {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	probing.Go(func() { probe(ctx, w, func() { stop(errGaveWay) }) })
	err := w.View(func(tx *bolt.Tx) error {
		file, err := os.Open(w.file.Name())
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { _ = file.Close() })() // which ends the walk
		// Not the freelist, which was checked on opening and has been written from memory since.
		return newWalk(pageFile{file, uint64(tx.Size() / pageSize)}).all(uint64(tx.Cursor().Bucket().Root()))
	})
	if errors.Is(err, os.ErrClosed) {
		return context.Cause(ctx)
	}
	return err
}

// probe finds out that the writer is waiting by the fact that new transactions then wait behind it.
func probe(ctx context.Context, w *Writer, stalled func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(maxStall):
		}
		alarm := time.AfterFunc(maxStall, stalled)
		_ = w.View(func(*bolt.Tx) error { return nil }) // only its time matters
		alarm.Stop()
	}
}
