package storage

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
)

// MaxEventSize bounds one encoded event, and with it what a reader allocates for one record.
// It is several times the largest request that a model API accepts.
const MaxEventSize = 128 << 20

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

// Head is a position in a session: a sequence number, counted from 1, and the chain's hash there. The zero Head is that
// of a session with no events.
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

// Stream is a session's id and head.
type Stream struct {
	Session string
	Head    Head
}

// Record is an encoded event at its position in the chain.
type Record struct {
	Head
	Data []byte
}

// CheckChain returns an [ErrDamaged] unless the records continue the session's chain from after.
func CheckChain(session string, after Head, records ...Record) error {
	for _, r := range records {
		switch {
		case r.Seq != after.Seq+1:
			return Damaged("event %d stands where event %d should", r.Seq, after.Seq+1)
		case len(r.Data) > MaxEventSize:
			return Damaged("event %d is %w", r.Seq, ErrTooLarge)
		case r.Head != after.Next(session, r.Data):
			return Damaged("event %d does not match its hash", r.Seq)
		}
		after = r.Head
	}
	return nil
}

// CheckAppend validates the arguments of an append. Every backend calls it before it stores anything.
func CheckAppend(ctx context.Context, session string, after Head, records []Record) error {
	if err := errors.Join(ctx.Err(), CheckSessionID(session)); err != nil {
		return err
	}
	if err := CheckChain(session, after, records...); err != nil {
		return fmt.Errorf("append to session %s: %w", session, err)
	}
	return nil
}
