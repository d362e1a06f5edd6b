// Package charset converts a text file to UTF-8, since tools on Windows often write JSON as UTF-16.
package charset

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns a reader of r's text in UTF-8. It recognises UTF-16 by a byte order mark or, since JSON starts with
// ASCII, by a zero in the first two bytes.
func NewReader(r io.Reader) io.Reader {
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

// ToUTF8 converts a whole text as [NewReader] does, and removes a byte order mark.
func ToUTF8(data []byte) []byte {
	text, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // Reading memory cannot fail.
	return bytes.TrimPrefix(text, []byte("\uFEFF"))
}
