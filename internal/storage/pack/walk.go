// Package pack turns structs into msgpack and back, without trusting the bytes, and those into JSON and back.
//
// It accepts the part of msgpack that events use: nil, booleans, integers, UTF-8 strings, binary,
// arrays, and maps with string keys.
package pack

import (
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"
)

const (
	// maxDepth is far above the seven levels that events reach, and far below what a stack can take.
	maxDepth = 32
	// maxValues bounds what decoding allocates, since a value of one byte may stand for a whole struct.
	maxValues = 1 << 20
)

var (
	errShort    = errors.New("msgpack value is cut short")
	errDeep     = fmt.Errorf("values nest deeper than %d levels", maxDepth)
	errMany     = fmt.Errorf("more than %d values", maxValues)
	errRange    = errors.New("msgpack integer is out of range")
	errTrailing = errors.New("bytes follow the msgpack value")
	errBadText  = errors.New("msgpack string is not UTF-8")
)

type class byte

const (
	classNil class = iota
	classBool
	classUint
	classInt
	classString
	classBinary
	classArray
	classMap
)

// token is the header of one value. Depending on the class, n is a number, a length or a count.
type token struct {
	class class
	n     uint64
}

// values is how many follow the head of a container.
func (t token) values() uint64 {
	if t.class == classMap {
		return 2 * t.n
	}
	return t.n
}

type walker struct {
	data []byte
	pos  int
	// depth is how many containers are open. values is the total number of elements that all containers so far have
	// declared.
	depth  int
	values uint64
}

// open counts a container against the bounds, before anything is allocated for it.
func (w *walker) open(t token) error {
	w.depth++
	switch w.values += t.values(); {
	case w.depth > maxDepth:
		return errDeep
	case t.values() > uint64(len(w.data)-w.pos):
		return errShort
	case w.values >= maxValues:
		return errMany
	}
	return nil
}

func (w *walker) takeNil() bool {
	if w.pos == len(w.data) || w.data[w.pos] != codeNil {
		return false
	}
	w.pos++
	return true
}

// takePrefix passes over the given bytes, if they are next.
func (w *walker) takePrefix(prefix string) bool {
	rest := w.data[w.pos:]
	if len(rest) < len(prefix) || rest[0] != prefix[0] || string(rest[:len(prefix)]) != prefix {
		return false
	}
	w.pos += len(prefix)
	return true
}

// takeWord passes over a short ASCII string, if one is next. Most values are, and this is the quickest way to read them.
func (w *walker) takeWord() (word []byte, ok bool) {
	rest := w.data[w.pos:]
	if len(rest) == 0 || rest[0]&^maxFixedString != codeFixedString || int(rest[0]&maxFixedString) >= len(rest) {
		return nil, false
	}
	word = rest[1 : 1+rest[0]&maxFixedString]
	var bits byte
	for _, c := range word {
		bits |= c
	}
	if bits >= utf8.RuneSelf {
		return nil, false
	}
	w.pos += 1 + len(word)
	return word, true
}

func (w *walker) take(n uint64) ([]byte, error) {
	if n > uint64(len(w.data)-w.pos) {
		return nil, errShort
	}
	w.pos += int(n)
	return w.data[w.pos-int(n) : w.pos], nil
}

func (w *walker) next() (token, error) {
	if w.pos == len(w.data) {
		return token{}, errShort
	}
	code := w.data[w.pos]
	w.pos++
	if code&^maxFixedString == codeFixedString { // most values are, since every key is
		n := uint64(code & maxFixedString)
		_, err := w.take(n)
		return token{classString, n}, err
	}
	t, width, err := classify(code)
	if err != nil {
		return t, err
	}
	if width > 0 {
		digits, err := w.take(width)
		if err != nil {
			return t, err
		}
		if t.class == classInt && digits[0] >= 0x80 {
			t.n = ^uint64(0)
		}
		for _, d := range digits {
			t.n = t.n<<8 | uint64(d)
		}
	}
	if t.class == classString || t.class == classBinary {
		_, err = w.take(t.n)
	}
	return t, err
}

// payload returns the bytes of the string or binary that was read last. They are not part of token, which then would
// not fit in registers.
func (w *walker) payload(t token) []byte { return w.data[w.pos-int(t.n) : w.pos] }

// classify reads a value's first byte. width is how many more bytes hold the token's n.
func classify(code byte) (t token, width uint64, err error) {
	switch {
	case int8(code) >= minFixedInt:
		return token{class: classInt, n: uint64(int8(code))}, 0, nil
	case code&^maxFixedCount == codeFixedMap:
		return token{class: classMap, n: uint64(code & maxFixedCount)}, 0, nil
	case code&^maxFixedCount == codeFixedArray:
		return token{class: classArray, n: uint64(code & maxFixedCount)}, 0, nil
	}
	switch code {
	case codeNil:
		return token{class: classNil}, 0, nil
	case codeFalse, codeTrue:
		return token{class: classBool, n: uint64(code - codeFalse)}, 0, nil
	case codeUint8, codeUint16, codeUint32, codeUint64:
		return token{class: classUint}, 1 << (code - codeUint8), nil
	case codeInt8, codeInt16, codeInt32, codeInt64:
		return token{class: classInt}, 1 << (code - codeInt8), nil
	case codeStr8, codeStr16, codeStr32:
		return token{class: classString}, 1 << (code - codeStr8), nil
	case codeBin8, codeBin16, codeBin32:
		return token{class: classBinary}, 1 << (code - codeBin8), nil
	case codeArray16, codeArray32:
		return token{class: classArray}, 2 << (code - codeArray16), nil
	case codeMap16, codeMap32:
		return token{class: classMap}, 2 << (code - codeMap16), nil
	}
	return token{}, 0, fmt.Errorf("msgpack type 0x%02x is not part of the format", code)
}

// visitor is shown a string or a binary, and the offset at which that ends.
type visitor func(of class, payload []byte, end int) error

// skip passes over one value. If visit is set, it is shown each string and binary in that.
func (w *walker) skip(visit visitor) error {
	t, err := w.next()
	switch {
	case err != nil:
		return err
	case visit != nil && (t.class == classString || t.class == classBinary):
		return visit(t.class, w.payload(t), w.pos)
	case t.class != classMap && t.class != classArray:
		return nil
	}
	err = w.open(t)
	for left := t.values(); left > 0 && err == nil; left-- {
		err = w.skip(visit)
	}
	w.depth--
	return err
}

// Check returns an error unless data is exactly one value, whole, of bounded depth and count, with valid text.
func Check(data []byte) error {
	d := NewDecoder(data)
	d.Skip()
	return d.End()
}

func checkText(of class, payload []byte, _ int) error {
	if of == classString && !utf8.Valid(payload) {
		return errBadText
	}
	return nil
}

// Span is a range of bytes.
type Span struct{ Start, End int }

// In returns the span's part of data.
func (s Span) In(data []byte) []byte { return data[s.Start:s.End] }

// Len is the span's length.
func (s Span) Len() int { return s.End - s.Start }

// Fields yields the keys and the spans of the values of the map at offset start, as far as it is well formed.
func Fields(data []byte, start int) iter.Seq2[[]byte, Span] {
	return func(yield func([]byte, Span) bool) {
		w := walker{data: data, pos: start}
		head, err := w.next()
		if err != nil || head.class != classMap {
			return
		}
		for range head.n {
			key, err := w.next()
			if err != nil || key.class != classString {
				return
			}
			if name, from := w.payload(key), w.pos; w.skip(nil) != nil || !yield(name, Span{from, w.pos}) {
				return
			}
		}
	}
}

// Field finds the value of a key in the map that data holds.
func Field(data []byte, name string) (Span, bool) {
	for key, value := range Fields(data, 0) {
		if string(key) == name {
			return value, true
		}
	}
	return Span{}, false
}

// Binaries returns the spans of the binary values of at least minLen bytes, as far as data is well formed.
func Binaries(data []byte, minLen int) []Span {
	var spans []Span
	w := walker{data: data}
	_ = w.skip(func(of class, payload []byte, end int) error {
		if of == classBinary && len(payload) >= minLen {
			spans = append(spans, Span{end - len(payload), end})
		}
		return nil
	})
	return spans
}
