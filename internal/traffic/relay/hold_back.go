package relay

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	readSize = 32 << 10
	// endingPatience is how long the last events of a stream wait for one another. Servers send them together.
	endingPatience = 50 * time.Millisecond
)

// flushMarker ends what a server has flushed of a gzip or deflate stream. Go's decoder gives out text only when it meets
// that, while a client's may do so sooner. So the recorder has not seen the text of the bytes after the last marker.
var flushMarker = []byte{0, 0, 0xff, 0xff}

// holdBack is the body of a response, as the recorder reads it. A piece may go on to the client only once the recorder
// has asked for the next, which shows that it did not complete the reply.
type holdBack struct {
	from  io.Reader
	to    io.Writer
	plain bool  // the body is not compressed, so it can be cut into events
	flate bool  // the body is compressed with gzip or deflate
	left  int64 // how much of the Content-Length is still to come, or a negative number
	err   error // what ended the reading

	buffer  []byte
	held    []byte // what has come from the server, and has not gone to the client
	seen    int    // how much of held the recorder has read
	decoded int    // how much of that it has had as text
	free    int    // how much of held may go to the client
	// endingUntil is set while the reply waits only for its usage, and is when what is held goes on without that.
	endingUntil time.Time
}

func newHoldBack(response *http.Response, to io.Writer) *holdBack {
	encoding := strings.ToLower(response.Header.Get("Content-Encoding"))
	return &holdBack{
		from: response.Body, to: to, plain: encoding == "" || encoding == "identity", left: response.ContentLength,
		flate: encoding == "deflate" || strings.HasSuffix(encoding, "gzip"), buffer: make([]byte, readSize),
	}
}

func (h *holdBack) Read(p []byte) (int, error) {
	if h.seen == len(h.held) {
		if h.fill(); h.seen == len(h.held) {
			return 0, h.err
		}
	}
	if h.endingUntil.IsZero() {
		h.free = h.decoded
	}
	piece := h.held[h.seen:]
	if end := bytes.Index(piece, []byte("\n\n")); h.plain && end >= 0 {
		piece = piece[:end+2]
	}
	n := copy(p, piece)
	from := max(h.seen+1-len(flushMarker), 0) // A marker may have come in two pieces.
	if h.seen += n; !h.flate {
		h.decoded = h.seen
	} else if at := bytes.LastIndex(h.held[from:h.seen], flushMarker); at >= 0 {
		h.decoded = from + at + len(flushMarker)
	}
	return n, nil
}

// ending keeps the latest piece and those after it together for a moment. Some clients leave as soon as they see a
// finish_reason, and the reply would then be neither durable nor counted.
func (h *holdBack) ending() { h.endingUntil = time.Now().Add(endingPatience) }

// fill waits for more of the body, and passes on what the recorder has read.
func (h *holdBack) fill() {
	if h.err != nil {
		return
	}
	var n int
	if h.endingUntil.IsZero() {
		if h.err = h.release(h.decoded); h.err == nil {
			n, h.err = h.from.Read(h.buffer)
		}
	} else {
		n, h.err = h.readEnding()
	}
	h.held = append(h.held, h.buffer[:n]...)
	if h.left -= int64(n); n > 0 && h.left == 0 && h.err == nil { // A client stops here, without waiting for the end.
		h.err = io.EOF
	}
}

// readEnding reads from the server, and releases what is held if that takes too long.
func (h *holdBack) readEnding() (n int, err error) {
	if err := h.release(h.free); err != nil {
		return 0, err
	}
	released := make(chan error, 1)
	late := time.AfterFunc(time.Until(h.endingUntil), func() { released <- h.release(h.decoded) })
	n, err = h.from.Read(h.buffer)
	if !late.Stop() {
		h.endingUntil = time.Time{}
		if failed := <-released; failed != nil {
			err = failed
		}
	}
	return n, err
}

// release sends the first n bytes that are held to the client.
func (h *holdBack) release(n int) error {
	if n == 0 {
		return nil
	}
	_, err := h.to.Write(h.held[:n])
	h.held, h.seen, h.decoded, h.free = h.held[:copy(h.held, h.held[n:])], max(h.seen-n, 0), max(h.decoded-n, 0), 0
	return err
}

// passRest releases what is held, and copies the rest of the body. It returns nil if the body ended as it should.
func (h *holdBack) passRest() error {
	if err := h.release(len(h.held)); err != nil || errors.Is(h.err, io.EOF) {
		return err
	}
	if h.err == nil {
		_, h.err = io.CopyBuffer(h.to, h.from, h.buffer)
	}
	return h.err
}
