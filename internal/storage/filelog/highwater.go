package filelog

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/agentlog/agentlog/internal/storage"
)

// highWater tracks the latest append to a file, and the latest one that has been noted on the file.
type highWater struct {
	latest atomic.Pointer[storage.Stream] // set by the committer

	mu    sync.Mutex
	noted *storage.Stream
}

// NoteHighWaterMark records the latest append as the file's [storage.Location.HighWaterMark]. Sessions that shared a
// commit share one write of the mark.
func (f *File) NoteHighWaterMark() {
	f.highWater.mu.Lock()
	defer f.highWater.mu.Unlock()
	if latest := f.highWater.latest.Load(); latest != f.highWater.noted {
		f.SetHighWaterMark(*latest)
		f.highWater.noted = latest
	}
}

// NoteAppend implements [logrpc.Service].
func (f *File) NoteAppend(_ context.Context, stored storage.Stream) error {
	f.highWater.latest.CompareAndSwap(nil, &stored) // an earlier holder made that commit
	f.NoteHighWaterMark()
	return nil
}
