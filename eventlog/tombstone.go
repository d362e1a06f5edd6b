package eventlog

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
)

// TombstonePrefix, "agentlog:pruned:", begins the id of the stream that replaces a pruned session.
const TombstonePrefix = storage.TombstonePrefix

// Pruned is the event that stores a [Tombstone]. Seq and Hash are the head that the session had. In a memory's stream,
// Pruned ends an erasure of memos, and Seq and Hash are the head just before it.
type Pruned struct {
	input
	Session string `json:"session"`
	Seq     uint64 `json:"seq"`
	Hash    string `json:"hash"`
}

// Kind implements [Body].
func (*Pruned) Kind() string { return "pruned" }

// closeErasure encodes the [Pruned] event that ends an erasure of memos. The process that has a file open writes it,
// since only that process knows the memory's last head.
func closeErasure(stream string, after Head) ([]byte, error) {
	records, err := Seal(stream, after, Event{At: At(time.Now()), Body: &Pruned{Session: stream, Seq: after.Seq, Hash: after.Hash.String()}})
	if err != nil {
		return nil, err
	}
	return records[0].Data, nil
}

// Tombstone is all that a log keeps of a session that was pruned: its id, its last head, and when that was.
// As an error, it is an [ErrPruned].
type Tombstone struct {
	Stream
	At Time
}

func (t Tombstone) Error() string {
	return fmt.Sprintf("session %s %v at %s, when it had %d events", t.Session, ErrPruned, t.At.Time().Local().Format(time.DateTime+" MST"), t.Head.Seq)
}

func (Tombstone) Unwrap() error { return ErrPruned }

// Seal returns the id and the records of the stream that stores the tombstone.
func (t Tombstone) Seal() (stream string, records []Record, err error) {
	stream = storage.TombstoneID(t.Session)
	records, err = Seal(stream, Head{}, Event{At: t.At, Body: &Started{}},
		Event{At: t.At, Body: &Pruned{Session: t.Session, Seq: t.Head.Seq, Hash: t.Head.Hash.String()}})
	return stream, records, err
}

// Tombstones yields the tombstones of the sessions whose ids contain part, ignoring case. It continues after an
// [ErrDamaged].
func Tombstones(ctx context.Context, log Log, part string) iter.Seq2[Tombstone, error] {
	has := func(id string) bool { return strings.Contains(strings.ToLower(id), strings.ToLower(part)) }
	return func(yield func(Tombstone, error) bool) {
		for stream, err := range log.Sessions(ctx) {
			var t Tombstone
			if id, is := strings.CutPrefix(stream.Session, TombstonePrefix); is && (has(id) || strings.HasPrefix(id, storage.HashedIDPrefix)) {
				t, err = readTombstone(ctx, log, stream.Session)
			}
			if (err != nil || t.Session != "" && has(t.Session)) && !yield(t, err) {
				return
			}
		}
	}
}

func readTombstone(ctx context.Context, log Log, stream string) (Tombstone, error) {
	for e, err := range Events(log.Read(ctx, stream, 0)) {
		if err != nil {
			return Tombstone{}, err
		}
		if p, ok := e.Body.(*Pruned); ok {
			t := Tombstone{Stream{Session: p.Session, Head: Head{Seq: p.Seq}}, e.At}
			if t.Head.Hash.UnmarshalText([]byte(p.Hash)) == nil {
				return t, nil
			}
		}
	}
	return Tombstone{}, storage.Damaged("%s is no tombstone", stream)
}
