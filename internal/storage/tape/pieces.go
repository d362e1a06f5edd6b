package tape

import (
	"encoding/binary"
	"os"
	"slices"

	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// Pieces gathers the chunks of a tape from a damaged file.
type Pieces struct {
	found map[uint64]piece
}

type piece struct {
	offset uint64 // in the file
	size   int
	// current is set for a chunk that the last commit refers to.
	current bool
}

// Add keeps a pair if it may be a chunk. A chunk only grows, so if two versions are both not current, the longer one is
// the later.
func (p *Pieces) Add(f boltfile.FoundPair, current bool) {
	const maxIndex = 1 << 32
	if len(f.Key) != 8 || binary.BigEndian.Uint64(f.Key) >= maxIndex {
		return
	}
	if p.found == nil {
		p.found = map[uint64]piece{}
	}
	index, size := binary.BigEndian.Uint64(f.Key), min(len(f.Value), chunkSize)
	if had := p.found[index]; !had.current && size > had.size {
		p.found[index] = piece{f.Offset, size, current}
	}
}

// Patched is a tape with holes, which can only be read.
type Patched struct {
	*Tape
	indexes []uint64 // of its chunks, in order
}

// Join reads the chunks from their file as they are needed.
func (p *Pieces) Join(file *os.File) Patched {
	t := Patched{Tape: &Tape{recentIndex: 1<<64 - 1}}
	for index, found := range p.found {
		t.indexes, t.length = append(t.indexes, index), max(t.length, index*chunkSize+uint64(found.size))
	}
	slices.Sort(t.indexes)
	t.get = func(key []byte) []byte {
		found := p.found[binary.BigEndian.Uint64(key)]
		chunk := make([]byte, found.size)
		n, _ := file.ReadAt(chunk, int64(found.offset)) // what cannot be read is a hole
		return chunk[:n]
	}
	return t
}

// Seek returns the first intact frame at or after an offset, or a nil payload. It verifies only frames of at most
// maxSize whose first n bytes pass, since computing a checksum at every offset would take too long.
func (t Patched) Seek(offset, maxSize, n uint64, passes func(start []byte) bool) (payload []byte, at, next uint64) {
	for at = offset; at < t.length; at++ {
		i, found := slices.BinarySearch(t.indexes, at/chunkSize)
		if !found {
			at = t.indexes[i] * chunkSize
		}
		header, err := t.read(nil, at, headerSize)
		if err != nil {
			continue
		}
		size := uint64(binary.BigEndian.Uint32(header))
		if size > maxSize {
			continue
		}
		if start, err := t.Peek(make([]byte, min(n, size)), at); err == nil && passes(start) {
			if payload, next, err = t.Frame(at); err == nil {
				return payload, at, next
			}
		}
	}
	return nil, t.length, t.length
}
