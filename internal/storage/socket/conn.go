package socket

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A frame is its kind, the length of its payload in four bytes, and the payload.
const (
	kindHello     = 'h' // the server's first frame
	kindRequest   = 'q'
	kindPart      = 'p' // of a reply
	kindLast      = 'l' // part of a reply
	kindHeartbeat = 'b' // the server is at work on the request
	kindGoodbye   = 'g' // the server has taken no request since its last reply, and will take none

	headerSize = 5
)

// MaxMessage bounds a request, and each part of a reply.
const MaxMessage = 512 << 20

// Either end gives up on the other after maxSilentBeats intervals with no progress. The intervals are counted one by
// one, so that a process which was itself suspended does not blame its peer.
const (
	beat           = time.Second
	maxSilentBeats = 4
)

var errInterrupted = errors.New("interrupted")

// conn sends and receives frames. One goroutine may receive while others send.
type conn struct {
	raw         *net.UnixConn
	in          *bufio.Reader
	interrupted atomic.Bool

	sending sync.Mutex
	broken  error // a frame may be half sent
}

func newConn(raw *net.UnixConn) *conn {
	c := &conn{raw: raw}
	c.in = bufio.NewReaderSize(c, 16<<10)
	return c
}

func (c *conn) close() { _ = c.raw.Close() }

// interrupt ends all waiting, for good. A frame that fits in the kernel's buffer can still be sent.
func (c *conn) interrupt() {
	c.interrupted.Store(true)
	_ = c.raw.SetDeadline(time.Unix(1, 0)) // it fails only if closed
}

func (c *conn) control(use func(fd int) error) error {
	system, err := c.raw.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = system.Control(func(fd uintptr) { failure = use(int(fd)) })
	return errors.Join(err, failure)
}

// untilProgress repeats a read or a write until it transfers something, or the peer has been silent too long.
func (c *conn) untilProgress(setDeadline func(time.Time) error, transfer func([]byte) (int, error), data []byte) (int, error) {
	for range maxSilentBeats {
		if err := setDeadline(time.Now().Add(beat)); err != nil {
			return 0, err
		}
		if c.interrupted.Load() { // checked after setting the deadline, which would undo an interruption
			return 0, errInterrupted
		}
		switch n, err := transfer(data); {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case n > 0:
			return n, nil
		}
	}
	return 0, ErrSilent
}

func (c *conn) Read(data []byte) (int, error) {
	return c.untilProgress(c.raw.SetReadDeadline, c.raw.Read, data)
}

func (c *conn) send(kind byte, payload []byte) error {
	frame := append(make([]byte, 0, headerSize+len(payload)), kind)
	frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(payload))), payload...)
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(frame) > 0 && c.broken == nil {
		n, err := c.untilProgress(c.raw.SetWriteDeadline, c.raw.Write, frame)
		if errors.Is(err, errInterrupted) {
			err = c.control(func(fd int) (err error) {
				n, err = writeNow(fd, frame)
				return err
			})
		}
		frame, c.broken = frame[max(n, 0):], err
	}
	return c.broken
}

// receive returns the next frame that is not a heartbeat.
func (c *conn) receive() (kind byte, payload []byte, err error) {
	header := [headerSize]byte{kindHeartbeat}
	for header[0] == kindHeartbeat {
		if _, err := io.ReadFull(c.in, header[:]); err != nil {
			return 0, nil, err
		}
	}
	size := binary.BigEndian.Uint32(header[1:])
	if size > MaxMessage {
		return 0, nil, fmt.Errorf("a frame of %d bytes is past the limit", size)
	}
	for have := 0; have < int(size); have = len(payload) { // memory follows what arrives, not what is claimed
		step := min(int(size)-have, max(have, 1<<20))
		payload = slices.Grow(payload, step)[:have+step]
		if _, err := io.ReadFull(c.in, payload[have:]); err != nil {
			return 0, nil, err
		}
	}
	return header[0], payload, nil
}
