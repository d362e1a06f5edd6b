package eventlog

import (
	"bytes"
	"sync"
)

// scratchSize holds the events of an ordinary commit. A buffer that grew far past it is not kept.
const scratchSize = 32 << 10

// buffer is working space for encoding and compressing, which would otherwise be most of a turn's garbage.
type buffer struct{ bytes.Buffer }

var buffers = sync.Pool{New: func() any {
	b := new(buffer)
	b.Grow(scratchSize)
	return b
}}

func scratch() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	b.Reset()
	if b.Cap() <= 32*scratchSize {
		buffers.Put(b)
	}
}
