// Package tape keeps one append-only run of checksummed frames in a bbolt bucket.
//
// The bytes are cut into chunks that fill pages exactly, so that a commit dirties only the last leaf
// however many sessions wrote to it, and a lone small append leaves no half-empty page behind.
package tape

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
)

const (
	// chunkSize puts two chunks in a 4 KiB page, with its header and their 8-byte keys.
	chunkSize = 2016
	// A frame starts with the length of its payload and a checksum of its offset and payload.
	headerSize = 8
)

// Tape is valid for the life of its bucket's transaction.
type Tape struct {
	bucket  *bolt.Bucket
	stored  uint64 // bytes in the bucket
	pending []byte
}

// Open reads the length of the tape in a bucket.
func Open(bucket *bolt.Bucket) (*Tape, error) {
	t := &Tape{bucket: bucket}
	key, chunk := bucket.Cursor().Last()
	if key == nil {
		return t, nil
	}
	if len(key) != 8 || len(chunk) > chunkSize {
		return nil, fmt.Errorf("the last chunk of events is malformed")
	}
	t.stored = binary.BigEndian.Uint64(key)*chunkSize + uint64(len(chunk))
	if t.stored > uint64(bucket.Tx().Size()) {
		return nil, fmt.Errorf("the last chunk of events lies past the end of the file")
	}
	return t, nil
}

// Len is the offset that the next frame will get.
func (t *Tape) Len() uint64 { return t.stored + uint64(len(t.pending)) }

// Append adds a frame whose payload is the parts joined, and returns its offset. It is stored by Flush.
func (t *Tape) Append(parts ...[]byte) uint64 {
	offset, start := t.Len(), len(t.pending)
	t.pending = append(t.pending, make([]byte, headerSize)...)
	for _, part := range parts {
		t.pending = append(t.pending, part...)
	}
	header, payload := t.pending[start:], t.pending[start+headerSize:]
	binary.BigEndian.PutUint32(header, uint32(len(payload)))
	binary.BigEndian.PutUint32(header[4:], checksum(offset, payload))
	return offset
}

// Flush puts the appended frames in the bucket.
func (t *Tape) Flush() error {
	t.bucket.FillPercent = 1
	for len(t.pending) > 0 {
		key, used := chunkKey(t.stored), t.stored%chunkSize
		n := min(len(t.pending), int(chunkSize-used))
		chunk := t.pending[:n]
		if used > 0 {
			chunk = append(append(make([]byte, 0, chunkSize), t.bucket.Get(key)...), chunk...)
		}
		if err := t.bucket.Put(key, chunk); err != nil {
			return err
		}
		t.stored, t.pending = t.stored+uint64(n), t.pending[n:]
	}
	return nil
}

// Frame returns a checked copy of the payload at offset, and the offset of the frame after it.
func (t *Tape) Frame(offset uint64) (payload []byte, next uint64, err error) {
	header, err := t.read(offset, headerSize)
	if err != nil {
		return nil, 0, err
	}
	size := uint64(binary.BigEndian.Uint32(header))
	if payload, err = t.read(offset+headerSize, size); err != nil {
		return nil, 0, err
	}
	if binary.BigEndian.Uint32(header[4:]) != checksum(offset, payload) {
		return nil, 0, fmt.Errorf("the frame at byte %d of the events fails its checksum", offset)
	}
	return payload, offset + headerSize + size, nil
}

// Peek returns up to n bytes from the start of the payload at offset, unchecked.
func (t *Tape) Peek(offset, n uint64) ([]byte, error) {
	offset += headerSize
	return t.read(offset, min(n, t.stored-min(offset, t.stored)))
}

func (t *Tape) read(offset, n uint64) ([]byte, error) {
	if offset > t.stored || n > t.stored-offset {
		return nil, fmt.Errorf("the frame at byte %d of the events runs past their end", offset)
	}
	out := make([]byte, 0, n)
	for end := offset + n; offset < end; {
		chunk, from := t.bucket.Get(chunkKey(offset)), offset%chunkSize
		to := min(chunkSize, from+end-offset)
		if uint64(len(chunk)) < to {
			return nil, fmt.Errorf("the events are missing at byte %d", offset)
		}
		out = append(out, chunk[from:to]...)
		offset += to - from
	}
	return out, nil
}

func chunkKey(offset uint64) []byte { return binary.BigEndian.AppendUint64(nil, offset/chunkSize) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is seeded with the offset, so that a whole frame in the wrong place fails too.
func checksum(offset uint64, payload []byte) uint32 {
	return crc32.Update(uint32(offset)^uint32(offset>>32), castagnoli, payload)
}
