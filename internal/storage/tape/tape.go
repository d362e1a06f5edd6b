// Package tape keeps one append-only run of checksummed frames in a bbolt bucket.
//
// The bytes are cut into chunks that fill pages exactly, so that a commit dirties only the last leaf
// however many sessions wrote to it, and a lone small append leaves no half-empty page behind.
package tape

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

const (
	// chunkSize puts two chunks in a 4 KiB page, with its header and their 8-byte keys.
	chunkSize = 2016
	// A frame starts with the length of its payload and a checksum of its offset and payload.
	headerSize = 8
)

// Tape is valid for the life of its bucket's transaction.
type Tape struct {
	bucket boltfile.Bucket
	get    func(key []byte) []byte // the bucket's, unless this is [Patched]
	length uint64
	// recent is the chunk used last, which is usually the one needed next. It is Tape's own copy while dirty.
	recent      []byte
	recentIndex uint64
	dirty       bool
	borrowed    []*[chunkSize]byte // from spareChunks
}

// Open reads the length of the tape in a bucket.
func Open(bucket boltfile.Bucket) (*Tape, error) {
	t := &Tape{bucket: bucket, get: bucket.Get}
	key, chunk := bucket.Cursor().Last()
	if key == nil {
		return t, nil
	}
	if len(key) != 8 || len(chunk) > chunkSize || binary.BigEndian.Uint64(key) > math.MaxUint64/(2*chunkSize) {
		return nil, errors.New("the last chunk of events is malformed")
	}
	t.recent, t.recentIndex = chunk, binary.BigEndian.Uint64(key)
	t.length = t.recentIndex*chunkSize + uint64(len(chunk))
	if t.length > uint64(bucket.Tx().Size()) {
		return nil, errors.New("the last chunk of events lies past the end of the file")
	}
	return t, nil
}

// Len is the offset that the next frame will get.
func (t *Tape) Len() uint64 { return t.length }

// Append adds a frame whose payload is head and then body, and returns its offset.
// Flush must follow the last Append, before any read and before the commit.
func (t *Tape) Append(head, body []byte) (offset uint64, err error) {
	offset = t.length
	var header [headerSize]byte
	binary.BigEndian.PutUint32(header[:], uint32(len(head)+len(body)))
	binary.BigEndian.PutUint32(header[4:], crc32.Update(checksum(offset, head), castagnoli, body))
	return offset, cmp.Or(t.write(header[:]), t.write(head), t.write(body))
}

func (t *Tape) write(data []byte) error {
	for len(data) > 0 {
		if !t.dirty {
			t.recent, t.dirty = append(t.newChunk(), t.chunk(t.length/chunkSize)...), true
		}
		n := min(len(data), chunkSize-len(t.recent))
		t.recent, t.length, data = append(t.recent, data[:n]...), t.length+uint64(n), data[n:]
		if len(t.recent) == chunkSize {
			if err := t.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// spareChunks are the buffers of earlier commits. bbolt needs a value only until it has committed that.
var spareChunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// newChunk returns an empty buffer for a chunk, which lasts as long as the transaction.
func (t *Tape) newChunk() []byte {
	if t.borrowed == nil {
		t.bucket.Tx().OnCommit(func() {
			for _, chunk := range t.borrowed {
				spareChunks.Put(chunk)
			}
		})
	}
	chunk := spareChunks.Get().(*[chunkSize]byte)
	t.borrowed = append(t.borrowed, chunk)
	return chunk[:0]
}

// Flush puts the last chunk in the bucket.
func (t *Tape) Flush() error {
	if !t.dirty {
		return nil
	}
	t.dirty, t.bucket.FillPercent = false, 1
	return t.bucket.Put(chunkKey(t.recentIndex), t.recent)
}

func (t *Tape) chunk(index uint64) []byte {
	if index != t.recentIndex {
		t.recent, t.recentIndex = t.get(chunkKey(index)), index
	}
	return t.recent
}

// Frame returns a checked copy of the payload at offset, and the offset of the frame after it.
func (t *Tape) Frame(offset uint64) (payload []byte, next uint64, err error) {
	return t.FrameIn(nil, offset)
}

// FrameIn is [Tape.Frame], and puts the copy in buffer if that has room.
func (t *Tape) FrameIn(buffer []byte, offset uint64) (payload []byte, next uint64, err error) {
	header, err := t.read(make([]byte, 0, headerSize), offset, headerSize)
	if err != nil {
		return nil, 0, err
	}
	size := uint64(binary.BigEndian.Uint32(header))
	if payload, err = t.read(buffer, offset+headerSize, size); err != nil {
		return nil, 0, err
	}
	if binary.BigEndian.Uint32(header[4:]) != checksum(offset, payload) {
		return nil, 0, fmt.Errorf("the frame at byte %d of the events fails its checksum", offset)
	}
	return payload, offset + headerSize + size, nil
}

// Peek copies as much of the start of the payload at offset as buffer holds, unchecked.
func (t *Tape) Peek(buffer []byte, offset uint64) ([]byte, error) {
	offset += headerSize
	return t.read(buffer, offset, min(uint64(len(buffer)), t.length-min(offset, t.length)))
}

func (t *Tape) read(buffer []byte, offset, n uint64) ([]byte, error) {
	if offset > t.length || n > t.length-offset {
		return nil, fmt.Errorf("the frame at byte %d of the events runs past their end", offset)
	}
	out := slices.Grow(buffer[:0], int(n))
	for end := offset + n; offset < end; {
		chunk, from := t.chunk(offset/chunkSize), offset%chunkSize
		to := min(chunkSize, from+end-offset)
		if uint64(len(chunk)) < to {
			return nil, fmt.Errorf("the events are missing at byte %d", offset)
		}
		out = append(out, chunk[from:to]...)
		offset += to - from
	}
	return out, nil
}

func chunkKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is seeded with the offset, so that a whole frame in the wrong place fails too.
func checksum(offset uint64, payload []byte) uint32 {
	return crc32.Update(uint32(offset)^uint32(offset>>32), castagnoli, payload)
}
