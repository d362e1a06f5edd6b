package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

const (
	// pipeStep is how much of a pipe is read at a time. A transcript must begin within the first step.
	pipeStep = 1 << 20
	// maxSpooled bounds the memory that a pipe takes. Transcripts shrink to about a fifth.
	maxSpooled = 128 << 20
)

var errPipeTooLarge = fmt.Errorf("the input is %w for a pipe; save it to a file, and name that", eventlog.ErrTooLarge)

// spool holds what came through a pipe, as zstd frames, since a set may be gone through several times.
type spool [][]byte

func (s spool) reader() io.Reader { return new(net.Buffers(slices.Clone(s))) }

// spoolPipe stops after the first step if that shows the input to be no transcript.
func spoolPipe(ctx context.Context, path string) (file, error) {
	c, err := file{path: path}.open()
	if err != nil {
		return file{}, err
	}
	defer c.close()
	packer, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return file{}, err
	}
	f, read := file{path: path, named: true, piped: spool{}}, 0
	var step bytes.Buffer
	var frame []byte
	for {
		step.Reset()
		n, err := step.ReadFrom(io.LimitReader(c, pipeStep))
		if err = cmp.Or(err, ctx.Err()); err != nil || n == 0 {
			return f, err
		}
		frame = packer.EncodeAll(step.Bytes(), frame[:0])
		f.piped, f.size = append(f.piped, bytes.Clone(frame)), f.size+int64(len(frame))
		switch read += int(n); {
		case read > transcript.MaxSize:
			return file{}, transcript.ErrTooLarge
		case f.size > maxSpooled:
			return file{}, errPipeTooLarge
		case read == pipeStep && transcript.RulesOut(step.Bytes()):
			return f, nil // It is refused when its turn comes, as a file would be.
		}
	}
}
