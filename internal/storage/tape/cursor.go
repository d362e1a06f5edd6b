package tape

import (
	"bytes"
	"encoding/binary"

	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// chunkCursor finds chunks. The one that is wanted is often beside the last, and then it needs no search.
type chunkCursor struct {
	cursor *boltfile.Cursor
	index  uint64 // of the chunk that the cursor is at, if placed is set
	placed bool
	key    [8]byte
}

// get returns a chunk, or nil if it is missing.
func (c *chunkCursor) get(index uint64) []byte {
	binary.BigEndian.PutUint64(c.key[:], index)
	var key, chunk []byte
	switch {
	case c.placed && index == c.index+1:
		key, chunk = c.cursor.Next()
	case c.placed && index == c.index-1:
		key, chunk = c.cursor.Prev()
	}
	if !bytes.Equal(key, c.key[:]) {
		key, chunk = c.cursor.Seek(c.key[:])
	}
	if c.index, c.placed = index, bytes.Equal(key, c.key[:]); !c.placed {
		return nil
	}
	return chunk
}
