// Package jsonscan checks a JSON value and notes where its parts are, in one pass over its bytes. Decoding then jumps
// to the parts that a struct asks for, so the rest of a long line costs nothing more.
//
// It is a shortcut, and has no rules of its own. It accepts what github.com/go-json-experiment/json accepts with
// [Lenient], and decodes to the same result. That library does whatever is unusual, and words every error.
package jsonscan

import (
	"errors"
	"io"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/segmentio/asm/utf8"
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

	// recent holds short texts that were read from earlier values. Most come again on every line, and are copied only once.
	recent *[256]string
}

type node struct {
	start, end uint32 // in the text
	next       uint32 // the first node that is not inside this one
	spelling   spelling
}

// spelling is what it takes to read a string.
type spelling uint8

const (
	unusual      spelling = iota // It has an escape by number, or is no string.
	verbatim                     // It has no escapes.
	shortEscapes                 // It has only escapes of one letter.
)

// Scan indexes the value that text begins with. The value is good until the next scan, or until text changes.
// The error is [ErrSyntax], or [io.ErrUnexpectedEOF] if more text could make a value of it.
func (x *Index) Scan(text []byte) (Value, error) {
	if x.text != nil && x.recent == nil { // An index that is used only once has no need of it.
		x.recent = new([256]string)
	}
	x.text, x.nodes = text[:min(len(text), math.MaxInt32)], x.nodes[:0]
	switch {
	case x.value(skipSpace(x.text, 0), 0) >= 0:
		x.notUTF8 = !utf8.Valid(Value{x, 0}.Raw())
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
	x.add(i, end, unusual)
	return end
}

func (x *Index) add(start, end int, spelled spelling) {
	x.nodes = append(x.nodes, node{uint32(start), uint32(end), uint32(len(x.nodes) + 1), spelled})
}

func (x *Index) container(i, depth int, closing byte) int {
	if depth > maxDepth {
		return x.stop(i)
	}
	text, self := x.text, len(x.nodes)
	x.add(i, i, unusual)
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
