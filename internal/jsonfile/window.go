package jsonfile

import (
	"bytes"
	"errors"
	"io"
)

const (
	// windowSize holds nearly any line, and stays in a core's cache.
	windowSize    = 256 << 10
	maxKeptWindow = 8 * windowSize
	// longValue is the size at which a window stops doubling and takes the rest of the file, since such a value is most
	// likely all of it.
	longValue = 32 << 20
)

// window is the part of a file's text that is in memory. Offsets count from the start of the whole text.
type window struct {
	from    io.Reader
	Size    int // of the file, if it is known
	text    []byte
	start   int // the offset of text
	lines   int // that end before start
	partial int // the length of the last line of text, if more of it is to come
	ended   bool
	// Err is why the text ended early.
	Err error
}

// rest returns the text from an offset to the end of the last complete line that has been read.
func (w *window) rest(offset int) []byte { return w.text[offset-w.start : len(w.text)-w.partial] }

// more reads more text, and reports false if it had already ended. It may drop and overwrite the text before the offset
// keep.
func (w *window) more(keep int) bool {
	if w.ended {
		return false
	}
	if dropped := keep - w.start; dropped > 0 {
		w.lines += bytes.Count(w.text[:dropped], []byte("\n"))
		w.text, w.start = w.text[:copy(w.text, w.text[dropped:])], keep
	}
	if left := w.Size - w.start; len(w.text) >= longValue && left >= len(w.text) {
		w.reserveAll()
	} else if len(w.text) >= cap(w.text)/2 && (left < len(w.text) || left >= cap(w.text)) {
		w.reserve(max(2*cap(w.text), windowSize))
	}
	for !w.ended && len(w.text) < cap(w.text) {
		n, err := w.from.Read(w.text[len(w.text):cap(w.text)])
		if w.text, w.ended = w.text[:len(w.text)+n], err != nil; !errors.Is(err, io.EOF) {
			w.Err = err
		}
	}
	if w.start+len(w.text) > MaxSize {
		w.ended, w.Err = true, ErrTooLarge
	}
	if w.partial = 0; !w.ended {
		w.partial = len(w.text) - (bytes.LastIndexByte(w.text, '\n') + 1)
	}
	return true
}

// reserveAll makes room for the rest of the file, and for one more byte, which lets a read find the end.
func (w *window) reserveAll() { w.reserve(w.Size - w.start + 1) }

func (w *window) reserve(size int) {
	if size = min(size, MaxSize+1); size > cap(w.text) && !w.ended {
		w.text = append(make([]byte, 0, size), w.text...)
	}
}

// line is the number of the line that an offset is in.
func (w *window) line(offset int) int {
	return 1 + w.lines + bytes.Count(w.text[:min(max(offset-w.start, 0), len(w.text))], []byte("\n"))
}
