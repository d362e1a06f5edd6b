package filelog

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// Heads implements [storage.Engine].
func (f *File) Heads(ctx context.Context) ([]storage.Stream, error) {
	at, err := f.pointInTime(ctx)
	if errors.Is(err, errErasedMeanwhile) {
		err = f.exclusively(ctx, func() (err error) {
			at, err = f.pointInTime(ctx)
			return err
		})
	}
	return at.streams, err
}

var errErasedMeanwhile = errors.New("an erasure has replaced the file")

// pointInTime is the log's streams as they were when the tape ended at an offset.
type pointInTime struct {
	volume  *volume
	end     uint64
	streams []storage.Stream
}

// pointInTime reads the current heads in several short transactions. A head that moves meanwhile is traced back to
// where it was at the start.
func (f *File) pointInTime(ctx context.Context) (at pointInTime, err error) {
	err = f.view(ctx, func(s *store) error {
		at.volume, at.end = s.volume, s.tape.Len()
		return nil
	})
	for next := uint64(math.MaxUint64); err == nil && next > 0; {
		err = f.view(ctx, func(s *store) (err error) {
			next, err = at.add(s, next)
			return err
		})
	}
	if err != nil {
		return pointInTime{}, err
	}
	slices.Reverse(at.streams)
	return at, nil
}

func (at *pointInTime) add(s *store, from uint64) (next uint64, err error) {
	if s.volume != at.volume {
		return 0, errErasedMeanwhile
	}
	page, next, err := s.entries(from)
	for _, e := range page {
		if e.Session == "" {
			return 0, storage.UnreadableHead(e.ordinal)
		}
		if e.Head, err = s.headBefore(e, at.end); err != nil {
			return 0, storage.Damaged("session %s: %w", e.Session, err)
		}
		if e.Head.Seq > 0 {
			at.streams = append(at.streams, e.Stream)
		}
	}
	return next, err
}

// headBefore returns the head that a session had when the tape ended at end.
func (s *store) headBefore(e entry, end uint64) (storage.Head, error) {
	if e.lastRun < end {
		return e.Head, nil
	}
	for offset, count := e.lastRun, e.Head.Seq; count > 0; {
		switch h, err := s.peekRun(offset); {
		case err != nil || h.head.Seq != count || h.after >= count:
			return storage.Head{}, runs.ErrMalformed
		case offset < end:
			return h.head, nil
		default:
			offset, count = h.previous, h.after
		}
	}
	return storage.Head{}, nil
}
