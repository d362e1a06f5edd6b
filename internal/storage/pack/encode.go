package pack

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// Encode writes a value, the same bytes each time: integers in their shortest form, and the keys of a map in order.
// They pass [Check], with U+FFFD for any invalid UTF-8.
func Encode(value any) (data []byte, err error) {
	buf := Scratch()
	defer buf.Release()
	var e encoder
	v := reflect.ValueOf(value)
	if buf.Bytes = e.value(buf.Bytes, shapeOf(v.Type()), v, 0); e.err != nil {
		return nil, e.err
	}
	if data = buf.Bytes; e.badText || len(data) >= maxValues { // a value takes at least a byte
		data, err = clean(data)
	}
	return bytes.Clone(data), err
}

// encoder notes what is wrong with a value. Each of its methods appends to out, and returns the result.
type encoder struct {
	badText bool
	err     error
}

func (e *encoder) text(out []byte, text string) []byte {
	e.badText = e.badText || !utf8.ValidString(text)
	return appendString(out, text)
}

func (e *encoder) fail(out []byte, err error) []byte {
	e.err = cmp.Or(e.err, err)
	return out
}

func (e *encoder) value(out []byte, s *shape, v reflect.Value, depth int) []byte {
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
	case s.form == formInterface:
		return e.value(out, shapeOf(v.Elem().Type()), v.Elem(), depth)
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
func (e *encoder) fields(out []byte, s *shape, v reflect.Value, depth int) []byte {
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

func (e *encoder) entries(out []byte, s *shape, v reflect.Value, depth int) []byte {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	out, entries := beginContainer(out, true)
	for _, key := range keys {
		out = e.value(e.text(out, key.String()), s.element, v.MapIndex(key), depth+1)
	}
	return entries.end(out, len(keys))
}
