package eventlog

import (
	"context"
	"errors"
	"fmt"
	"math"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
	"github.com/agentlog/agentlog/eventlog/internal/runs"
)

// Check looks for the damage that reading the sessions would not find: in the file's pages, in frames
// that no session reaches, and in sessions whose heads are lost. Appends may go on meanwhile.
// It cannot see a file that was swapped for an older, whole copy of itself.
func (f *File) Check(ctx context.Context) error {
	err := f.checkPages(ctx)
	if damage, ok := errors.AsType[boltfile.Damage](err); ok {
		return fmt.Errorf("%s: %w: %s", f.path, ErrBadPages, string(damage))
	} else if err != nil {
		return fileError(f.path, err)
	}
	if err := f.tornError(); err != nil {
		return err
	}
	t := tally{nextSession: math.MaxUint64}
	err = f.view(ctx, func(s *store) error {
		t.end = s.tape.Len()
		return nil
	})
	for err == nil && t.nextSession > 0 {
		err = f.view(ctx, t.addSessions)
	}
	for err == nil && t.nextFrame < t.end {
		err = f.view(ctx, t.addFrames)
	}
	if err == nil && t.framed != t.listed {
		return fileError(f.path, damaged("the file holds %d events, but its sessions account for %d", t.framed, t.listed))
	}
	return err
}

func (f *File) checkPages(ctx context.Context) error {
	if f.snapshot == nil {
		return boltfile.CheckLivePages(ctx, f.db)
	}
	return f.transact(func(*bolt.Tx) error { return boltfile.CheckPages(f.resolved) })
}

// tally counts the events before one offset of the tape twice, in steps that each fit a short transaction.
type tally struct {
	end                    uint64
	nextSession, nextFrame uint64
	listed, framed         uint64
}

func (t *tally) addSessions(s *store) error {
	page, next, err := s.entries(t.nextSession)
	if err != nil {
		return err
	}
	t.nextSession = next
	for _, e := range page {
		if e.Session == "" {
			return e.unreadable()
		}
		count, err := s.eventsBefore(e, t.end)
		if err != nil {
			return damaged("session %s: %w", e.Session, err)
		}
		t.listed += count
	}
	return nil
}

// eventsBefore returns how many events a session had when the tape ended at end.
func (s *store) eventsBefore(e entry, end uint64) (uint64, error) {
	count := e.Head.Seq
	for offset := e.lastRun; offset >= end && count > 0; {
		c := runs.Cursor{}
		c.Data, c.Err = s.tape.Peek(offset, maxRunHeader)
		h := readRunHeader(&c)
		if c.Err != nil || h.head.Seq != count || h.after >= count {
			return 0, runs.ErrMalformed
		}
		offset, count = h.previous, h.after
	}
	return count, nil
}

func (t *tally) addFrames(s *store) error {
	for stop := min(t.end, t.nextFrame+pageBytes); t.nextFrame < stop; {
		frame, next, err := s.tape.Frame(t.nextFrame)
		if err != nil {
			return damaged("%w", err)
		}
		c := runs.Cursor{Data: frame}
		if h := readRunHeader(&c); c.Err == nil {
			t.framed += h.head.Seq - h.after
		}
		t.nextFrame = next
	}
	return nil
}
