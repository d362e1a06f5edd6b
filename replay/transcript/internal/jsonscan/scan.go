// Package jsonscan checks a JSON value and notes where its parts are, in one pass over its bytes. Decoding then jumps
// to the parts that a struct asks for, so the rest of a long line costs nothing more.
//
// It is a shortcut, and has no rules of its own. It accepts what github.com/go-json-experiment/json accepts with
// [Lenient], and decodes to the same result. That library does whatever is unusual, and words every error.
package jsonscan

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient accepts what real writers produce: JavaScript cuts strings between the halves of a surrogate pair.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// ErrSyntax means that a text does not begin with a JSON value, whatever may follow it.
var ErrSyntax = errors.New("not valid JSON")

// maxDepth is the library's.
const maxDepth = 10_000

// Index is the layout of one JSON value. Its memory is used again by each scan.
type Index struct {
	text    []byte
	nodes   []node // every value and name, in the order of the text
	notUTF8 bool
	stopped int // where a scan failed
}

type node struct {
	start, end uint32 // in the text
	next       uint32 // the first node that is not inside this one
	verbatim   bool   // it is a string with no escapes and no invalid bytes
}

// Scan indexes the value that text begins with. The value is good until the next scan, or until text changes.
// The error is [ErrSyntax], or [io.ErrUnexpectedEOF] if more text could make a value of it.
func (x *Index) Scan(text []byte) (Value, error) {
	*x = Index{text: text[:min(len(text), math.MaxInt32)], nodes: x.nodes[:0]}
	switch {
	case x.value(skipSpace(x.text, 0), 0) >= 0:
		return Value{x, 0}, nil
	case x.stopped >= len(x.text):
		return Value{}, io.ErrUnexpectedEOF
	}
	return Value{}, ErrSyntax
}

// IsUTF8 reports whether all of the value that was last scanned is valid UTF-8.
func (x *Index) IsUTF8() bool { return !x.notUTF8 }

// The methods below take the offset at which something begins, and return the offset after it, or else -1.

func (x *Index) stop(at int) int {
	x.stopped = at
	return -1
}

func (x *Index) value(i, depth int) (end int) {
	if i >= len(x.text) {
		return x.stop(i)
	}
	switch x.text[i] {
	case '"':
		return x.string(i)
	case '{':
		return x.container(i, depth+1, '}')
	case '[':
		return x.container(i, depth+1, ']')
	case 't':
		end = x.word(i, "true")
	case 'f':
		end = x.word(i, "false")
	case 'n':
		end = x.word(i, "null")
	default:
		end = x.number(i)
	}
	x.add(i, end, false)
	return end
}

func (x *Index) add(start, end int, verbatim bool) {
	x.nodes = append(x.nodes, node{uint32(start), uint32(end), uint32(len(x.nodes) + 1), verbatim})
}

func (x *Index) container(i, depth int, closing byte) int {
	if depth > maxDepth {
		return x.stop(i)
	}
	text, self := x.text, len(x.nodes)
	x.add(i, i, false)
	i = skipSpace(text, i+1)
	for more := !at(text, i, closing); more; {
		if closing == '}' {
			if !at(text, i, '"') {
				return x.stop(i)
			}
			if i = x.string(i); i < 0 {
				return i
			}
			if i = skipSpace(text, i); !at(text, i, ':') {
				return x.stop(i)
			}
			i = skipSpace(text, i+1)
		}
		if i = x.value(i, depth); i < 0 {
			return i
		}
		i = skipSpace(text, i)
		if more = at(text, i, ','); more {
			i = skipSpace(text, i+1)
		} else if !at(text, i, closing) {
			return x.stop(i)
		}
	}
	x.nodes[self].end, x.nodes[self].next = uint32(i+1), uint32(len(x.nodes))
	return i + 1
}

// These repeat a byte through a word, to test eight bytes at once.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func (x *Index) string(start int) int {
	text, escaped := x.text, false
	var seen uint64 // every byte, or-ed together
	for i := start + 1; i < len(text); {
		if i+8 <= len(text) {
			// The subtractions set the high bit of the first byte that is a quote, a backslash or a control character.
			w := binary.LittleEndian.Uint64(text[i : i+8])
			special := ((w ^ '"'*eachByte - eachByte) | (w ^ '\\'*eachByte - eachByte) | (w - ' '*eachByte)) &^ w & highBits
			if seen |= w; special == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		switch c := text[i]; {
		case c == '"':
			valid := seen&highBits == 0 || utf8.Valid(text[start:i])
			x.notUTF8 = x.notUTF8 || !valid
			x.add(start, i+1, valid && !escaped)
			return i + 1
		case c == '\\' && i+1 < len(text) && isShortEscape[text[i+1]]:
			i, escaped = i+2, true
		case c == '\\':
			if i, escaped = x.codePoint(i+1), true; i < 0 {
				return i
			}
		case c < ' ':
			return x.stop(i)
		default:
			i, seen = i+1, seen|uint64(c)
		}
	}
	return x.stop(len(text))
}

var isShortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

// codePoint reads the u and four hexadecimal digits of an escape.
func (x *Index) codePoint(start int) int {
	if !at(x.text, start, 'u') {
		return x.stop(start)
	}
	for i := start + 1; i < start+5; i++ {
		if i == len(x.text) || !isDigit(x.text[i]) && (x.text[i]|0x20 < 'a' || x.text[i]|0x20 > 'f') {
			return x.stop(i)
		}
	}
	return start + 5
}

func (x *Index) word(start int, word string) int {
	for i := range len(word) {
		if !at(x.text, start+i, word[i]) {
			return x.stop(start + i)
		}
	}
	return start + len(word)
}

func (x *Index) number(i int) int {
	if at(x.text, i, '-') {
		i++
	}
	if at(x.text, i, '0') {
		i++
	} else {
		i = x.digits(i)
	}
	if at(x.text, i, '.') {
		i = x.digits(i + 1)
	}
	if at(x.text, i, 'e') || at(x.text, i, 'E') {
		if i++; at(x.text, i, '+') || at(x.text, i, '-') {
			i++
		}
		i = x.digits(i)
	}
	return i
}

func (x *Index) digits(start int) int {
	i := start
	for i < len(x.text) && isDigit(x.text[i]) {
		i++
	}
	if i == start {
		return x.stop(i)
	}
	return i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// at reports whether text has c at i, which may be out of range.
func at(text []byte, i int, c byte) bool { return uint(i) < uint(len(text)) && text[i] == c }

func skipSpace(text []byte, i int) int {
	for i < len(text) && text[i] <= ' ' && (text[i] == ' ' || text[i] == '\n' || text[i] == '\r' || text[i] == '\t') {
		i++
	}
	return i
}
