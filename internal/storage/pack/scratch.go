package pack

import (
	"bytes"
	"sync"
)

// scratchSize holds the events of an ordinary commit. A buffer that grew far past it is not kept.
const scratchSize = 32 << 10

// Buffer is working space for encoding and compressing, which would otherwise be most of a turn's garbage.
type Buffer struct{ bytes.Buffer }

var buffers = sync.Pool{New: func() any {
	b := new(Buffer)
	b.Grow(scratchSize)
	return b
}}

// Scratch lends a buffer, which the caller must release.
func Scratch() *Buffer { return buffers.Get().(*Buffer) }

// Release gives it back.
func (b *Buffer) Release() {
	b.Reset()
	if b.Cap() <= 32*scratchSize {
		buffers.Put(b)
	}
}
