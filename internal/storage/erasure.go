package storage

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// Eraser is an engine that can remove events from a log's file while the log is in use.
type Eraser interface {
	// Erase makes all the replacements or none, and leaves no byte of the replaced events in the file. It returns
	// [ErrConflict] if a stream is no longer as its replacement expects. With no replacements it changes nothing, and
	// only reports whether it could erase.
	Erase(ctx context.Context, replacements []Replacement) error
}

// Replacement puts other records in the place of a stream's events. There are two kinds:
//   - A session gives way to its tombstone. Was must be the session's head.
//   - One of the log's own streams, such as a memory, gets a new beginning in the place of its events up to Was. The
//     events that have followed since are kept, and a [ClosingEvent] comes after them.
type Replacement struct {
	Was Stream
	// Records are a whole chain of the stream that [Replacement.ID] names.
	Records []Record
}

// ClosingEvent encodes the event that ends the erasure in one of the log's own streams, whose new head is after.
type ClosingEvent func(stream string, after Head) ([]byte, error)

// Buries reports whether the replacement is of a session by its tombstone.
func (r Replacement) Buries() bool { return !strings.HasPrefix(r.Was.Session, SystemPrefix) }

// ID returns the id of the stream that takes the place of the old one.
func (r Replacement) ID() string {
	if r.Buries() {
		return TombstoneID(r.Was.Session)
	}
	return r.Was.Session
}

// Check validates a replacement, which may have come from another process.
func (r Replacement) Check(ctx context.Context) error {
	if r.Was.Head.Seq == 0 || len(r.Records) == 0 {
		return Invalid(fmt.Errorf("the replacement of %.200q lacks its old head or its new events", r.Was.Session))
	}
	return errors.Join(CheckSessionID(r.Was.Session), CheckAppend(ctx, r.ID(), Head{}, r.Records))
}

// BuriedSession returns the session whose tombstone a stream is, or the empty string. A long id is hashed in the id of
// its tombstone, so it is found only if it is among known.
func BuriedSession(stream string, known iter.Seq[string]) string {
	session, isTombstone := strings.CutPrefix(stream, TombstonePrefix)
	if !isTombstone {
		return ""
	}
	if !strings.HasPrefix(session, HashedIDPrefix) {
		return session
	}
	for session := range known {
		if len(TombstonePrefix)+len(session) > maxSessionID && TombstoneID(session) == stream {
			return session
		}
	}
	return ""
}
