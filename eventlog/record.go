package eventlog

import "github.com/agentlog/agentlog/internal/storage"

// MaxEventSize, 128 MiB, bounds one encoded event, and so what a reader allocates for one record. It is several times
// the largest request that a model API accepts.
const MaxEventSize = storage.MaxEventSize

// Hash is a link of a session's SHA-256 chain: a [32]byte that covers every event up to its own. Its String and
// MarshalText methods write it in hexadecimal, and UnmarshalText reads that.
type Hash = storage.Hash

// Head is a position in a session. The zero Head is that of a session with no events.
//
//	struct {
//		Seq  uint64 // the event's sequence number, counted from 1
//		Hash Hash   // the chain's hash at that event
//	}
//
// Its method Next(session, data) returns the head after one more encoded event.
type Head = storage.Head

// Record is an encoded event at its position in the chain. It is what a [Log] stores.
type Record struct {
	Head
	Data []byte
}

// Seal encodes events as the records that follow after in a session.
func Seal(session string, after Head, events ...Event) ([]Record, error) {
	records := make([]Record, len(events))
	for i, e := range events {
		data, err := encode(e)
		if err != nil {
			return nil, err
		}
		after = after.Next(session, data)
		records[i] = Record{after, data}
	}
	return records, nil
}

// Decode returns the record's event. The error is an [ErrDamaged].
func (r Record) Decode() (e Event, err error) {
	e.Head = r.Head
	if err := e.decode(r.Data); err != nil {
		return Event{}, storage.Damaged("event %d: %w", r.Seq, err)
	}
	return e, nil
}

// CheckChain returns an [ErrDamaged] unless the records continue the session's chain from after.
func CheckChain(session string, after Head, records ...Record) error {
	return storage.CheckChain(session, after, storage.Records(records)...)
}
