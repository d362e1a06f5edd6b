// Package runs packs consecutive events as every backend stores them: compressed, and with what sessions repeat set
// apart. docs/storage.md has the bytes.
package runs

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/pack"
)

const (
	// target ends a run, so that reading a large import takes bounded steps.
	target = 256 << 10
	// maxSize is the most that a run can hold: one largest event on top of the target, and its framing.
	maxSize = storage.MaxEventSize + 4*target
	// minBlob is the size from which storing content once outweighs an index entry for it.
	minBlob = 512

	codecNone = 0
	codecS2   = 1
)

// ErrMalformed means that stored bytes do not have the form in which they were written.
var ErrMalformed = errors.New("a frame is malformed")

// Run holds the events From up to, but not including, To, in packed form.
type Run struct {
	From, To int
	Body     []byte
	Blobs    []Blob
}

// Blob is content that is stored once, by its Hash. Its Body is as [Compress] gives it.
type Blob struct {
	Hash [sha256.Size]byte
	Body []byte
}

// Make packs n encoded events.
func Make(n int, event func(i int) []byte) []Run { return MakeIn(nil, n, event) }

// MakeIn is [Make], and puts the first body in buffer if that has room.
func MakeIn(buffer []byte, n int, event func(i int) []byte) (runs []Run) {
	buf := pack.Scratch()
	defer buf.Release()
	for i := 0; i < n; {
		r, plain := Run{From: i}, buf.Bytes
		for size := 0; i < n && size < target; i++ {
			plain, size = r.add(plain, event(i)), size+len(event(i))
		}
		r.To, r.Body, buffer = i, compressIn(buffer, plain), nil
		runs = append(runs, r)
	}
	return runs
}

// add writes an event as pieces: a count of blobs, then literal bytes and a hash for each, then the rest.
func (r *Run) add(plain, event []byte) []byte {
	shared, at := sharedSpans(event), 0
	plain = binary.AppendUvarint(plain, uint64(len(shared)))
	for _, span := range shared {
		b := Blob{sha256.Sum256(span.In(event)), Compress(span.In(event))}
		r.Blobs = append(r.Blobs, b)
		plain = append(AppendSized(plain, event[at:span.Start]), b.Hash[:]...)
		at = span.End
	}
	return AppendSized(plain, event[at:])
}

// sharedSpans finds the content that sessions repeat: the large fields of an event with an agent's setup, and images and
// files.
func sharedSpans(event []byte) (spans []pack.Span) {
	if len(event) < minBlob {
		return nil
	}
	const startedKind, changedKind = "\xa7started", "\xadagent_changed" // as msgpack has them
	if kind, ok := pack.Field(event, "kind"); !ok || string(kind.In(event)) != startedKind && string(kind.In(event)) != changedKind {
		return pack.Binaries(event, minBlob)
	}
	if body, ok := pack.Field(event, "body"); ok {
		for _, value := range pack.Fields(event, body.Start) {
			if value.Len() >= minBlob {
				spans = append(spans, value)
			}
		}
	}
	return spans
}

// LoadBlob returns a blob's content, decompressed.
type LoadBlob func(hash [sha256.Size]byte) ([]byte, error)

// Read gives use each event of a run's body. It does not check them.
func Read(body []byte, load LoadBlob, use func(event []byte)) error {
	var c Cursor
	c.Data, c.Err = Decompress(body)
	for size := 0; len(c.Data) > 0 && c.Err == nil; {
		event := c.event(load)
		if size += len(event); size > maxSize {
			return ErrMalformed
		}
		use(event)
	}
	return c.Err
}

func (c *Cursor) event(load LoadBlob) []byte {
	var event []byte
	for blobs := c.Uvarint(); blobs > 0 && c.Err == nil; blobs-- {
		event = append(event, c.Sized()...)
		if hash := c.Hash(); c.Err == nil {
			var content []byte
			content, c.Err = load(hash)
			event = append(event, content...)
		}
		if len(event) > storage.MaxEventSize {
			c.Err = ErrMalformed
		}
	}
	if event == nil {
		return c.Sized()
	}
	return append(event, c.Sized()...)
}

// Compress compresses with s2 if that saves space. The result's first byte names the codec.
func Compress(plain []byte) []byte { return compressIn(nil, plain) }

func compressIn(buffer, plain []byte) []byte {
	buf := pack.Scratch()
	defer buf.Release()
	buf.Bytes = slices.Grow(buf.Bytes, s2.MaxEncodedLen(len(plain)))
	codec, body := byte(codecS2), s2.Encode(buf.Bytes[:cap(buf.Bytes)], plain)
	if len(body) >= len(plain) {
		codec, body = codecNone, plain
	}
	return append(append(slices.Grow(buffer[:0], 1+len(body)), codec), body...)
}

// Decompress undoes [Compress]. Its result shares no memory with body.
func Decompress(body []byte) ([]byte, error) {
	switch {
	case len(body) > 0 && body[0] == codecNone:
		return slices.Clone(body[1:]), nil
	case len(body) > 0 && body[0] == codecS2:
		// s2 allocates whatever length the bytes claim.
		if n, err := s2.DecodedLen(body[1:]); err == nil && n <= maxSize {
			return s2.Decode(nil, body[1:])
		}
	}
	return nil, ErrMalformed
}
