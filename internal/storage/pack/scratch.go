package pack

import "sync"

// scratchSize holds the events of an ordinary commit. A buffer that grew far past it is not kept.
const scratchSize = 32 << 10

// Buffer is working space for encoding and compressing, which would otherwise be most of a turn's garbage.
type Buffer struct {
	Bytes []byte // empty when the buffer is lent
}

var buffers = sync.Pool{New: func() any { return &Buffer{make([]byte, 0, scratchSize)} }}

// Scratch lends a buffer, which the caller must release.
func Scratch() *Buffer { return buffers.Get().(*Buffer) }

// Release gives it back.
func (b *Buffer) Release() {
	if b.Bytes = b.Bytes[:0]; cap(b.Bytes) <= 32*scratchSize {
		buffers.Put(b)
	}
}
