package pack

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

// Encode writes a value, the same bytes each time: integers in their shortest form, and the keys of a map in order.
// They pass [Check], with U+FFFD for any invalid UTF-8.
func Encode(value any) ([]byte, error) {
	buf := Scratch()
	defer buf.Release()
	e := encoder{Encoder: msgpack.GetEncoder(), buf: buf}
	defer msgpack.PutEncoder(e.Encoder)
	e.Reset(buf)
	v := reflect.ValueOf(value)
	err := e.value(shapeOf(v.Type()), v, 0)
	data := buf.Bytes()
	if err == nil && (e.badText || len(data) >= maxValues) { // a value takes at least a byte
		data, err = clean(data)
	}
	return bytes.Clone(data), err
}

type encoder struct {
	*msgpack.Encoder
	buf     *Buffer // what the Encoder writes to
	badText bool
}

func (e *encoder) text(text string) error {
	e.badText = e.badText || !utf8.ValidString(text)
	return e.EncodeString(text)
}

func (e *encoder) value(s *shape, v reflect.Value, depth int) error {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return e.text(v.String())
	case kind == reflect.Bool:
		return e.EncodeBool(v.Bool())
	case v.CanInt():
		return e.EncodeInt(v.Int())
	case v.CanUint():
		return e.EncodeUint(v.Uint())
	case depth >= maxDepth: // as in content that contains itself
		return errDeep
	case kind == reflect.Struct:
		return e.fields(s, v, depth)
	case s.element == nil && kind != reflect.Interface:
		return notStorable(v.Type())
	case v.IsNil():
		return e.EncodeNil()
	case kind == reflect.Interface:
		return e.value(shapeOf(v.Elem().Type()), v.Elem(), depth)
	case kind == reflect.Pointer:
		return e.value(s.element, v.Elem(), depth)
	case kind == reflect.Map:
		return e.entries(s, v, depth)
	case isBinary(v.Type()):
		return e.EncodeBytes(v.Bytes())
	}
	err := e.EncodeArrayLen(v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		err = e.value(s.element, v.Index(i), depth+1)
	}
	return err
}

func (e *encoder) fields(s *shape, v reflect.Value, depth int) error {
	kept := s.kept(v, make([]*field, 0, 16))
	err := e.EncodeMapLen(len(kept))
	for _, f := range kept {
		if err == nil {
			e.buf.WriteString(f.key)
			err = e.value(f.shape, f.in(v), depth+1)
		}
	}
	return err
}

// kept appends the fields of a struct that are stored, leaving out the empty ones that are tagged omitempty.
func (s *shape) kept(v reflect.Value, kept []*field) []*field {
	for i := range s.fields {
		if f := &s.fields[i]; !f.omitEmpty || !f.empty(f.in(v)) {
			kept = append(kept, f)
		}
	}
	return kept
}

func (s *shape) empty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return v.Len() == 0
	case reflect.Struct:
		return len(s.kept(v, make([]*field, 0, 16))) == 0
	default:
		return v.IsZero()
	}
}

func (e *encoder) entries(s *shape, v reflect.Value, depth int) error {
	if v.Type().Key().Kind() != reflect.String {
		return notStorable(v.Type())
	}
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	err := e.EncodeMapLen(len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		err = cmp.Or(e.text(keys[i].String()), e.value(s.element, v.MapIndex(keys[i]), depth+1))
	}
	return err
}
