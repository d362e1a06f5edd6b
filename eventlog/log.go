package eventlog

import (
	"context"
	"iter"

	"github.com/agentlog/agentlog/internal/storage"
)

// Log stores sessions as streams of records. It is safe for concurrent use. Package logtest holds the suite that every
// implementation must pass. No release will add a method; [Upkeep] has the optional ones.
type Log interface {
	// Append adds records to a session whose head is after, all or none, and returns once they are durable. It returns
	// [ErrConflict] if the session has another head. After any other error the records may or may not have been stored:
	// read the head to find out.
	Append(ctx context.Context, session string, after Head, records []Record) error

	// Read yields a session's records with sequence numbers above after, with their chain checked, up to
	// the head as it was when reading began. The caller may keep them, and may append while it reads.
	// An error, such as [ErrNotFound], [ErrPruned] or [ErrDamaged], is the last thing yielded.
	Read(ctx context.Context, session string, after uint64) iter.Seq2[Record, error]

	// Head returns a session's head, which is zero if the session has no events, or was pruned.
	Head(ctx context.Context, session string) (Head, error)

	// Sessions yields every session with its head, the most recently created first.
	// A head that is damaged is yielded as an [ErrDamaged], and the others follow.
	Sessions(ctx context.Context) iter.Seq2[Stream, error]

	// Watch delivers a session's head now and whenever it moves. A slow receiver misses heads but always
	// gets the latest, and reads on from its own sequence number. The channel closes with ctx or the log,
	// and may close when the session is pruned.
	Watch(ctx context.Context, session string) (<-chan Head, error)

	// Changes reports every append from now on, to any session. For a slow receiver, the changes of one session are
	// merged, so none is missed and no appender waits. The channel closes with ctx or the log.
	Changes(ctx context.Context) (<-chan Change, error)

	// Lease takes the exclusive right to drive a session, or returns [ErrBusy]. The context that it returns ends with
	// ctx, on release, or when the lease is lost. Losing a lease is only a hint to stop. What really keeps a stale
	// driver out is that its next append conflicts with its successor's [Claimed] event.
	Lease(ctx context.Context, session string) (held context.Context, release func(), err error)

	// Cache returns the disposable store beside the events.
	Cache() Cache
}

// Upkeep is the one optional extension of [Log]. A backend that implements it can be backed up with package upkeep, and
// is recognized when it has been copied. [File], [Attached] and the PostgreSQL log all implement it.
type Upkeep interface {
	Log

	// Heads returns every stream, the log's own included, with the head that it had at one instant, the oldest first.
	// Appends may go on meanwhile. Unlike Sessions, it fails if any head is damaged.
	Heads(ctx context.Context) ([]Stream, error)

	// Identity returns a text that stays the same for this file or these tables, and differs for a copy of them. It is
	// empty if the backend cannot tell itself from a copy.
	Identity(ctx context.Context) (string, error)
}

// Stream is a session's id and head.
//
//	struct {
//		Session string
//		Head    Head
//	}
type Stream = storage.Stream

// Change says that a session has gained the events from After+1 up to Head.
//
//	struct {
//		Stream
//		After uint64
//		More  bool // more changes of the same round follow
//	}
//
// Changes arrive in rounds. A receiver that has had a whole round knows of everything that was stored before any change
// in that round.
type Change = storage.Change

// Cache keeps projections of sessions by name. It may lose any value at any time, so it reports no errors. A reader must
// check that a value is current, and be able to compute it again.
//
//	interface {
//		// Get returns the value last put, or nil. The caller must not change it.
//		Get(ctx context.Context, name, session string) []byte
//		// Put need not be durable when it returns. The caller must not change value afterwards.
//		Put(ctx context.Context, name, session string, value []byte)
//	}
type Cache = storage.Cache

// SystemPrefix, "agentlog:", begins the ids of the streams that hold a log's own state, such as its kill switch. Those
// streams are not sessions.
const SystemPrefix = storage.SystemPrefix

// CheckSessionID reports why id cannot name a session. An id is 1 to 200 bytes of printable UTF-8 without spaces.
func CheckSessionID(id string) error { return storage.CheckSessionID(id) }

// CheckAppend validates the arguments of [Log.Append]. Every backend calls it before it stores anything.
func CheckAppend(ctx context.Context, session string, after Head, records []Record) error {
	return storage.CheckAppend(ctx, session, after, storage.Records(records))
}

// Append seals events, appends them to a session whose head is after, and returns its new head.
func Append(ctx context.Context, log Log, session string, after Head, events ...Event) (Head, error) {
	records, err := Seal(session, after, events...)
	if err != nil || len(records) == 0 {
		return after, err
	}
	if err := log.Append(ctx, session, after, records); err != nil {
		return after, err
	}
	return records[len(records)-1].Head, nil
}

// Events decodes records, such as those from [Log.Read]. An error is the last thing yielded.
func Events(records iter.Seq2[Record, error]) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for r, err := range records {
			var e Event
			if err == nil {
				e, err = r.Decode()
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}
