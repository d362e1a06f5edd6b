package upkeep

import (
	"context"
	"errors"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
)

// Verification is what [Verify] has found.
type Verification struct {
	// Streams are all that were read, a log's own too. The marks of copies are left out if they are whole, so that a
	// backup has the heads of its original.
	Streams []Verified
	// Sessions and Events leave out a log's own streams. Pruned counts the tombstones among those.
	Sessions, Pruned int
	Events           uint64
	// Damaged counts streams and files.
	Damaged int
}

// Verified is a stream, with the head of its intact part. For a memory that is the head which it would have if no memo
// had been erased, so no later prune changes it.
type Verified struct {
	eventlog.Stream
	// Source is the file that it is in.
	Source string
	// Damage is nil if it is whole.
	Damage error
}

// Verify checks each log file's pages, each session's hash chain, that its events are in a possible order, and that the
// index agrees with them. Damage is reported in the result and not as an error. Everything is intact if Damaged is zero
// and the notes list no broken file.
func Verify(ctx context.Context, set *source.Set) (v Verification, notes source.Notes, err error) {
	whole := *set
	whole.CheckFiles = true
	notes, err = source.Map(ctx, &whole, func(r *source.Recording) Verified {
		head, damage := r.Verify(ctx)
		if damage == nil && isMemory(r.ID) {
			head, damage = originalHead(r.ID, r.Records(ctx))
		}
		return Verified{eventlog.Stream{Session: r.ID, Head: head}, r.Source, damage}
	}, func(stream Verified) error {
		v.add(stream)
		return nil
	})
	for _, note := range notes.Broken {
		if errors.Is(note, eventlog.ErrDamaged) {
			v.Damaged++
		}
	}
	return v, notes, err
}

func (v *Verification) add(stream Verified) {
	if strings.HasPrefix(stream.Session, eventlog.CopyPrefix) && stream.Damage == nil {
		return
	}
	v.Streams = append(v.Streams, stream)
	if isSession(stream.Session) {
		v.Sessions, v.Events = v.Sessions+1, v.Events+stream.Head.Seq
	} else if strings.HasPrefix(stream.Session, eventlog.TombstonePrefix) {
		v.Pruned++
	}
	if stream.Damage != nil {
		v.Damaged++
	}
}

// Heads returns the heads to save with [WriteHeads]. Save them only if the set was one log, and is intact.
func (v Verification) Heads() []eventlog.Stream {
	heads := make([]eventlog.Stream, len(v.Streams))
	for i, stream := range v.Streams {
		heads[i] = stream.Stream
	}
	return heads
}
