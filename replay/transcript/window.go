package transcript

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// windowSize holds nearly any line, and stays in a core's cache.
	windowSize    = 256 << 10
	maxKeptWindow = 8 * windowSize
	// longValue is where a window stops doubling, since such a value is most likely the whole file.
	longValue = 32 << 20
)

// window is the part of a file's text that is in memory. Offsets count from the start of the whole text.
type window struct {
	from    io.Reader
	size    int // of the file, if it is known
	text    []byte
	start   int // the offset of text
	lines   int // that end before start
	partial int // the length of the last line of text, if more of it is to come
	ended   bool
	// err is why the text ended early.
	err error
}

// asUTF8 knows UTF-16 without a byte order mark by its zero bytes, since JSON starts with ASCII.
func asUTF8(r io.Reader) io.Reader {
	peeker := bufio.NewReaderSize(r, 0)
	head, _ := peeker.Peek(2) // The next read meets the same error.
	if len(head) < 2 {
		return peeker
	}
	order := unicode.LittleEndian
	switch a, b := head[0], head[1]; {
	case a == 0xFE && b == 0xFF || a == 0 && b != 0:
		order = unicode.BigEndian
	case a == 0xFF && b == 0xFE || a != 0 && b == 0:
	default:
		return peeker
	}
	return transform.NewReader(peeker, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
}

// rest is the text from an offset on, to the end of the last whole line that has been read.
func (w *window) rest(offset int) []byte { return w.text[offset-w.start : len(w.text)-w.partial] }

// more reads on, and reports false if the text had ended. It may drop and overwrite the text before keep.
func (w *window) more(keep int) bool {
	if w.ended {
		return false
	}
	if dropped := keep - w.start; dropped > 0 {
		w.lines += bytes.Count(w.text[:dropped], []byte("\n"))
		w.text, w.start = w.text[:copy(w.text, w.text[dropped:])], keep
	}
	if left := w.size - w.start; len(w.text) >= longValue && left >= len(w.text) {
		w.reserveAll()
	} else if len(w.text) >= cap(w.text)/2 && (left < len(w.text) || left >= cap(w.text)) {
		w.reserve(max(2*cap(w.text), windowSize))
	}
	for !w.ended && len(w.text) < cap(w.text) {
		n, err := w.from.Read(w.text[len(w.text):cap(w.text)])
		if w.text, w.ended = w.text[:len(w.text)+n], err != nil; !errors.Is(err, io.EOF) {
			w.err = err
		}
	}
	if w.start+len(w.text) > MaxSize {
		w.ended, w.err = true, ErrTooLarge
	}
	if w.partial = 0; !w.ended {
		w.partial = len(w.text) - (bytes.LastIndexByte(w.text, '\n') + 1)
	}
	return true
}

// reserveAll makes room for the rest of the file, and for one more byte, which lets a read find the end.
func (w *window) reserveAll() { w.reserve(w.size - w.start + 1) }

func (w *window) reserve(size int) {
	if size = min(size, MaxSize+1); size > cap(w.text) && !w.ended {
		w.text = append(make([]byte, 0, size), w.text...)
	}
}

// line is the number of the line that an offset is in.
func (w *window) line(offset int) int {
	return 1 + w.lines + bytes.Count(w.text[:min(max(offset-w.start, 0), len(w.text))], []byte("\n"))
}
