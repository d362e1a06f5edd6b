package filelog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// checkBytes bounds how much of the tape one transaction checks.
const checkBytes = 256 << 10

// Check implements [logrpc.Service]. It checks the file's pages, and that the heads account for every event.
// It waits for an erasure that is under way.
func (f *File) Check(ctx context.Context) error {
	return f.exclusively(ctx, func() error { return f.check(ctx) })
}

func (f *File) check(ctx context.Context) error {
	err := f.checkPages(ctx)
	if damage, ok := errors.AsType[boltfile.Damage](err); ok {
		return fmt.Errorf("%s: %w: %s", f.Name, storage.ErrBadPages, string(damage))
	} else if err != nil {
		return FileError(f.Name, err)
	}
	if err := f.tornError(); err != nil {
		return err
	}
	return f.checkEvents(ctx)
}

func (f *File) checkPages(ctx context.Context) error {
	if f.snapshot == nil {
		return boltfile.CheckLivePages(ctx, f.volume().db)
	}
	return f.transact(func(*bolt.Tx) error { return boltfile.CheckPages(f.Path) })
}

// checkEvents counts the events twice, from the sessions' heads and from the frames on the tape, and compares the
// counts.
func (f *File) checkEvents(ctx context.Context) error {
	at, err := f.pointInTime(ctx)
	t := eventCounts{end: at.end}
	for page := range slices.Chunk(at.streams, storage.MaxPageSessions) {
		if err == nil {
			err = f.view(ctx, func(s *store) error { return t.addSessions(s, page) })
		}
	}
	for err == nil && t.nextFrame < t.end {
		err = f.view(ctx, t.addFrames)
	}
	if err == nil && t.framed != t.listed {
		return FileError(f.Name, storage.Damaged("the file holds %d events, but its sessions account for %d", t.framed, t.listed))
	}
	return err
}

// eventCounts counts the events before one offset of the tape, in steps that each fit in a short transaction.
type eventCounts struct {
	end, nextFrame uint64
	listed, framed uint64
}

func (t *eventCounts) addSessions(s *store, streams []storage.Stream) error {
	for _, stream := range streams {
		if _, err := s.find(stream.Session); err != nil {
			return err
		}
		t.listed += stream.Head.Seq
	}
	return nil
}

func (t *eventCounts) addFrames(s *store) error {
	for stop := min(t.end, t.nextFrame+checkBytes); t.nextFrame < stop; {
		frame, next, err := s.tape.Frame(t.nextFrame)
		if err != nil {
			return storage.Damaged("%w", err)
		}
		c := runs.Cursor{Data: frame}
		if h := readRunHeader(&c); c.Err == nil {
			t.framed += h.head.Seq - h.after
		}
		t.nextFrame = next
	}
	return nil
}
