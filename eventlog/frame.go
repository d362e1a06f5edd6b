package eventlog

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/agentlog/agentlog/eventlog/internal/pack"
)

// A frame of the file holds either a run of one session's records, or one blob. docs/storage.md has the bytes.
const (
	frameRun  = 'r'
	frameBlob = 'b'

	codecNone = 0
	codecS2   = 1

	// runTarget ends a run, so that reading a large import takes bounded steps.
	runTarget = 256 << 10
	// maxRunSize is the most that a run can hold: one largest event on top of the target, and its framing.
	maxRunSize = MaxEventSize + 4*runTarget
	// minBlob is the size from which storing content once outweighs an index entry for it.
	minBlob    = 512
	minRunSize = sha256.Size
	// maxRunHeader covers a run header up to its session id.
	maxRunHeader = 1 + 3*binary.MaxVarintLen64 + sha256.Size
)

var errFrame = errors.New("a frame is malformed")

// runHeader places a run in its session.
type runHeader struct {
	previous uint64 // the offset of the session's run before this one, if after is not 0
	after    uint64 // the sequence number before the run's first
	head     Head   // at its last record
}

// bytes names the session in its first run only: the others reach it through their links.
func (h runHeader) bytes(session string) []byte {
	if h.after > 0 {
		session = ""
	}
	b := binary.AppendUvarint(append(make([]byte, 0, maxRunHeader), frameRun), h.previous)
	b = binary.AppendUvarint(b, h.after)
	b = binary.AppendUvarint(b, h.head.Seq-h.after)
	return appendSized(append(b, h.head.Hash[:]...), []byte(session))
}

func (c *cursor) runHeader() (h runHeader) {
	if kind := c.take(1); c.err == nil && kind[0] != frameRun {
		c.err = errFrame
	}
	h.previous, h.after = c.uvarint(), c.uvarint()
	h.head = Head{h.after + c.uvarint(), c.hash()}
	return h
}

// run is a frame made ready outside the committer, which adds only the link to the run before.
type run struct {
	header runHeader
	body   []byte
	blobs  []blob
}

type blob struct {
	hash Hash
	body []byte
}

func makeRuns(records []Record) []run {
	var runs []run
	buf := scratch()
	defer buf.release()
	for len(records) > 0 {
		r := run{header: runHeader{after: records[0].Seq - 1}}
		plain := buf.AvailableBuffer()
		for size := 0; len(records) > 0 && size < runTarget; records = records[1:] {
			plain = r.add(plain, records[0].Data)
			size += len(records[0].Data)
			r.header.head = records[0].Head
		}
		r.body = compress(plain)
		runs = append(runs, r)
	}
	return runs
}

// add writes an event as pieces: a count of blobs, then literal bytes and a hash for each, then the rest.
func (r *run) add(plain, event []byte) []byte {
	shared, at := sharedSpans(event), 0
	plain = binary.AppendUvarint(plain, uint64(len(shared)))
	for _, span := range shared {
		b := blob{sha256.Sum256(span.In(event)), compress(span.In(event))}
		r.blobs = append(r.blobs, b)
		plain = append(appendSized(plain, event[at:span.Start]), b.hash[:]...)
		at = span.End
	}
	return appendSized(plain, event[at:])
}

// sharedSpans finds the content that sessions repeat: the large fields of a start, and images and files.
func sharedSpans(event []byte) (spans []pack.Span) {
	if len(event) < minBlob {
		return nil
	}
	const startedKind = "\xa7started" // as msgpack has it
	if kind, ok := pack.Field(event, "kind"); !ok || string(kind.In(event)) != startedKind {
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

// readRun returns the records of a run's frame, which must continue the session's chain from after.
func readRun(frame []byte, session string, after Head, loadBlob func(Hash) ([]byte, error)) ([]Record, error) {
	c := cursor{data: frame}
	header := c.runHeader()
	c.sized()
	if c.err != nil {
		return nil, c.err
	}
	c.data, c.err = decompress(c.data)
	records := make([]Record, 0, min(header.head.Seq-header.after, 64))
	for size := 0; len(c.data) > 0 && c.err == nil; {
		event := c.event(loadBlob)
		size += len(event)
		if size > maxRunSize {
			return nil, errFrame
		}
		after = after.Next(session, event)
		records = append(records, Record{after, event})
	}
	if c.err == nil && (after != header.head || len(records) == 0) {
		return nil, fmt.Errorf("events %d to %d do not match their hash", header.after+1, header.head.Seq)
	}
	return records, c.err
}

func (c *cursor) event(loadBlob func(Hash) ([]byte, error)) []byte {
	var event []byte
	for blobs := c.uvarint(); blobs > 0 && c.err == nil; blobs-- {
		event = append(event, c.sized()...)
		if hash := c.hash(); c.err == nil {
			var content []byte
			content, c.err = loadBlob(hash)
			event = append(event, content...)
		}
		if len(event) > MaxEventSize {
			c.err = errFrame
		}
	}
	if event == nil {
		return c.sized()
	}
	return append(event, c.sized()...)
}

func compress(plain []byte) []byte {
	buf := scratch()
	defer buf.release()
	buf.Grow(s2.MaxEncodedLen(len(plain)))
	if packed := s2.EncodeBetter(buf.AvailableBuffer()[:buf.Available()], plain); len(packed) < len(plain) {
		return slices.Concat([]byte{codecS2}, packed)
	}
	return slices.Concat([]byte{codecNone}, plain)
}

func decompress(body []byte) ([]byte, error) {
	switch {
	case len(body) > 0 && body[0] == codecNone:
		return body[1:], nil
	case len(body) > 0 && body[0] == codecS2:
		// s2 allocates whatever length the bytes claim.
		if n, err := s2.DecodedLen(body[1:]); err == nil && n <= maxRunSize {
			return s2.Decode(nil, body[1:])
		}
	}
	return nil, errFrame
}
