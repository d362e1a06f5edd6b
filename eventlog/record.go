package eventlog

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// Hash is a link of a session's chain. It covers every event up to its own.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes h in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("a hash has %d hexadecimal digits, not %d", hex.EncodedLen(len(h)), len(text))
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Head is a place in a session: a sequence number, counted from 1, and the chain's hash there.
// The zero Head is that of a session with no events.
type Head struct {
	Seq  uint64 `json:"seq"`
	Hash Hash   `json:"hash"`
}

// Next returns the head after the encoded event data is added to the session.
func (h Head) Next(session string, data []byte) Head {
	next := Head{Seq: h.Seq + 1}
	prefix := append(make([]byte, 0, 256), h.Hash[:]...)
	prefix = binary.BigEndian.AppendUint64(prefix, next.Seq)
	prefix = binary.BigEndian.AppendUint16(prefix, uint16(len(session)))
	sum := sha256.New()
	sum.Write(append(prefix, session...))
	sum.Write(data)
	sum.Sum(next.Hash[:0])
	return next
}

// Record is an encoded event at its place in the chain: what a [Log] stores.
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
func (r Record) Decode() (Event, error) {
	e, err := decode(r.Data)
	if err != nil {
		return Event{}, damaged("event %d: %w", r.Seq, err)
	}
	e.Head = r.Head
	return e, nil
}

// CheckChain returns an [ErrDamaged] unless the records follow after, and each other, in the session.
func CheckChain(session string, after Head, records ...Record) error {
	for _, r := range records {
		switch {
		case r.Seq != after.Seq+1:
			return damaged("event %d stands where event %d should", r.Seq, after.Seq+1)
		case len(r.Data) > MaxEventSize:
			return damaged("event %d is %w", r.Seq, ErrTooLarge)
		case r.Head != after.Next(session, r.Data):
			return damaged("event %d does not match its hash", r.Seq)
		}
		after = r.Head
	}
	return nil
}
