package boltfile

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/sleep"
)

const (
	// maxStall is about half the longest that a walk keeps a writer waiting.
	maxStall = 25 * time.Millisecond
	// maxWalks bounds the restarts. It is ample, since a writer has to wait only when its file doubles or grows by a
	// gibibyte.
	maxWalks = 32
)

var errYielded = errors.New("the file grew too fast to be checked; try again")

// CheckLivePages is [CheckPages] for a file that is being written. A read transaction keeps the pages of one commit in
// place. It also keeps the writer from growing its memory map, so when the writer needs to, the walk yields and starts
// again.
func CheckLivePages(ctx context.Context, w *Writer) error {
	err := errYielded
	for walks := 0; walks < maxWalks && errors.Is(err, errYielded); walks++ {
		err = walkLive(ctx, w)
	}
	return err
}

func walkLive(ctx context.Context, w *Writer) error {
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	probing.Go(func() { probe(ctx, w, func() { stop(errYielded) }) })
	err := w.View(func(tx *bolt.Tx) error {
		file, err := os.Open(w.path)
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { _ = file.Close() })() // closing the file ends the walk
		// The freelist is skipped: it was checked on opening, and has been written from memory since.
		return newWalk(pageFile{file, uint64(tx.Size() / pageSize)}).all(uint64(tx.Cursor().Bucket().Root()))
	})
	if errors.Is(err, os.ErrClosed) {
		return context.Cause(ctx)
	}
	return err
}

// probe calls stalled when the writer is waiting to grow its map. It can tell because new transactions then block too.
func probe(ctx context.Context, w *Writer, stalled func()) {
	for {
		if sleep.For(ctx, maxStall) != nil {
			return
		}
		alarm := time.AfterFunc(maxStall, stalled)
		_ = w.View(func(*bolt.Tx) error { return nil }) // only its duration matters
		alarm.Stop()
	}
}
