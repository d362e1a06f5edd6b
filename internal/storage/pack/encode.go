package pack

import (
	"bytes"
	"cmp"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/agentlog/agentlog/internal/sorting"
)

// Encoder writes a map, the same bytes each time: integers in their shortest form, and the keys of any Go map in it in
// order. The bytes pass [Check], with U+FFFD for any invalid UTF-8.
type Encoder struct {
	values  valueEncoder
	buf     *Buffer
	header  container
	entries int
}

// BeginMap returns an Encoder, which the caller must end.
func BeginMap() Encoder {
	m := Encoder{buf: Scratch()}
	m.buf.Bytes, m.header = beginContainer(m.buf.Bytes, true)
	return m
}

// Text adds an entry whose value is a string.
func (m *Encoder) Text(key, text string) { m.buf.Bytes = m.values.text(m.key(key), text) }

// Int adds an entry whose value is an integer.
func (m *Encoder) Int(key string, n int64) { m.buf.Bytes = appendInt(m.key(key), n) }

// Value adds an entry with any value but nil. A struct becomes a map, whose keys are the names in its json tags.
func (m *Encoder) Value(key string, value any) {
	v := reflect.ValueOf(value)
	m.buf.Bytes = m.values.value(m.key(key), shapeOf(v.Type()), v, 1)
}

func (m *Encoder) key(key string) []byte {
	m.entries++
	return appendString(m.buf.Bytes, key)
}

// End returns the map.
func (m *Encoder) End() (data []byte, err error) {
	defer m.buf.Release()
	if m.values.err != nil {
		return nil, m.values.err
	}
	if data = m.header.end(m.buf.Bytes, m.entries); m.values.badText || len(data) >= maxValues { // a value takes at least a byte
		data, err = clean(data)
	}
	return bytes.Clone(data), err
}

// valueEncoder notes what is wrong with the values that it writes. Each method appends to out, and returns the result.
type valueEncoder struct {
	badText bool
	err     error
}

func (e *valueEncoder) text(out []byte, text string) []byte {
	e.badText = e.badText || !utf8.ValidString(text)
	return appendString(out, text)
}

func (e *valueEncoder) fail(out []byte, err error) []byte {
	e.err = cmp.Or(e.err, err)
	return out
}

func (e *valueEncoder) value(out []byte, s *shape, v reflect.Value, depth int) []byte {
	switch {
	case s.form == formString:
		return e.text(out, v.String())
	case s.form == formInt:
		return appendInt(out, v.Int())
	case s.form == formUint:
		return appendUint(out, v.Uint())
	case s.form == formBool:
		return appendBool(out, v.Bool())
	case depth >= maxDepth || e.err != nil: // as in content that contains itself
		return e.fail(out, errDeep)
	case s.form == formStruct:
		return e.fields(out, s, v, depth)
	case s.form == formNone:
		return e.fail(out, notStorable(v.Type()))
	case v.IsNil():
		return append(out, codeNil)
	case s.form == formPointer:
		return e.value(out, s.element, v.Elem(), depth)
	case s.form == formMap:
		return e.entries(out, s, v, depth)
	case s.form == formBinary:
		return appendBinary(out, v.Bytes())
	}
	out, list := beginContainer(out, false)
	for i := range v.Len() {
		out = e.value(out, s.element, v.Index(i), depth+1)
	}
	return list.end(out, v.Len())
}

// fields appends a struct, without the empty fields that are tagged omitempty.
func (e *valueEncoder) fields(out []byte, s *shape, v reflect.Value, depth int) []byte {
	out, entries := beginContainer(out, true)
	kept := 0
	for i := range s.fields {
		f := &s.fields[i]
		if value := f.in(v); !f.omitEmpty || !f.empty(value) {
			out = e.value(append(out, f.key...), f.shape, value, depth+1)
			kept++
		}
	}
	return entries.end(out, kept)
}

func (s *shape) empty(v reflect.Value) bool {
	switch s.form {
	case formString, formList, formBinary, formMap:
		return v.Len() == 0
	case formStruct:
		for i := range s.fields {
			if f := &s.fields[i]; !f.omitEmpty || !f.empty(f.in(v)) {
				return false
			}
		}
		return true
	default:
		return v.IsZero()
	}
}

func (e *valueEncoder) entries(out []byte, s *shape, v reflect.Value, depth int) []byte {
	keys := v.MapKeys()
	sorting.Func(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	out, entries := beginContainer(out, true)
	for _, key := range keys {
		out = e.value(e.text(out, key.String()), s.element, v.MapIndex(key), depth+1)
	}
	return entries.end(out, len(keys))
}
