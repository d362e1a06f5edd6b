package pack

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"
)

// Decoder reads what an [Encoder] wrote. It refuses everything that [Check] does, so it needs no separate pass. The msgpack
// library's decoder would, because a bad length crashes it beyond recovery. After an error a Decoder returns zero
// values, so callers check once.
type Decoder struct {
	walker
	err error
}

// NewDecoder reads data, and shares none of it with the values that it fills.
func NewDecoder(data []byte) *Decoder { return &Decoder{walker: walker{data: data}} }

// End returns the first error, or one if there is more to read.
func (d *Decoder) End() error {
	if d.err == nil && d.pos < len(d.data) {
		return errTrailing
	}
	return d.err
}

func (d *Decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// expect reads the head of a value of one class, or of nil, which stands for the zero value.
func (d *Decoder) expect(want class) token {
	if d.err != nil {
		return token{}
	}
	t, err := d.next()
	if err == nil && t.class != want && t.class != classNil && (t.class != classUint || want != classInt) {
		err = fmt.Errorf("the value before byte %d has the wrong type", d.pos)
	}
	if err != nil {
		d.err = err
		return token{}
	}
	return t
}

// Text reads a string, and returns a part of the data.
func (d *Decoder) Text() []byte {
	if word, ok := d.takeWord(); ok && d.err == nil {
		return word
	}
	text := d.payload(d.expect(classString))
	if !utf8.Valid(text) {
		d.fail(errBadText)
		return nil
	}
	return text
}

// Bool reads a boolean.
func (d *Decoder) Bool() bool { return d.expect(classBool).n == 1 }

// Int reads an integer.
func (d *Decoder) Int() int64 {
	t := d.expect(classInt)
	if t.class == classUint && t.n > math.MaxInt64 {
		d.fail(errRange)
	}
	return int64(t.n)
}

// Skip passes over a value.
func (d *Decoder) Skip() {
	if d.err == nil {
		d.err = d.skip(checkText)
	}
}

// Map calls read with each key of a map, and read must take its value.
func (d *Decoder) Map(read func(key []byte)) {
	for left := d.enter(classMap); left > 0 && d.err == nil; left-- {
		read(d.Text())
	}
	d.depth--
}

// enter opens a container, and returns how many elements or entries it has. The caller lowers the depth again after
// reading them.
func (d *Decoder) enter(container class) int {
	t := d.expect(container)
	if err := d.open(t); err != nil {
		d.fail(err)
		return 0
	}
	return int(t.n)
}

// New reads a value of a type, and returns a pointer to it. Unknown fields are passed over.
func (d *Decoder) New(t Type) any {
	pointer := reflect.New(t.goType)
	d.value(t.shape(), pointer.Elem())
	return pointer.Interface()
}

// value fills v, which is zero unless its key has come before.
func (d *Decoder) value(s *shape, v reflect.Value) {
	switch {
	case s.form == formString:
		v.SetString(string(d.Text()))
	case s.form == formStruct:
		d.fields(s, v)
	case s.form == formInt, s.form == formUint:
		d.number(v)
	case s.form == formBool:
		v.SetBool(d.Bool())
	case s.form == formNone:
		d.fail(notStorable(v.Type()))
	case d.takeNil():
		v.SetZero()
	case s.form == formPointer:
		pointer := reflect.New(v.Type().Elem())
		v.Set(pointer)
		d.value(s.element, pointer.Elem())
	case s.form == formMap:
		d.entries(s, v)
	case s.form == formBinary:
		v.SetBytes(bytes.Clone(d.payload(d.expect(classBinary))))
	default:
		d.elements(s, v)
	}
}

// fields fills a struct. An [Encoder] writes the fields in their order, so they are first looked for in that order, which
// needs no key to be parsed.
func (d *Decoder) fields(s *shape, v reflect.Value) {
	left := d.enter(classMap)
	for i := 0; i < len(s.fields) && left > 0 && d.err == nil; i++ {
		if f := &s.fields[i]; d.takePrefix(f.key) {
			d.value(f.shape, f.in(v))
			left--
		}
	}
	for ; left > 0 && d.err == nil; left-- {
		d.field(s, v, d.Text())
	}
	d.depth--
}

func (d *Decoder) field(s *shape, v reflect.Value, key []byte) {
	for i := range s.fields {
		if f := &s.fields[i]; f.name == string(key) {
			d.value(f.shape, f.in(v))
			return
		}
	}
	d.Skip()
}

func (d *Decoder) number(v reflect.Value) {
	t := d.expect(classInt)
	signed := t.n <= math.MaxInt64 || t.class == classInt
	unsigned := t.n <= math.MaxInt64 || t.class == classUint
	switch {
	case v.CanInt() && signed && !v.OverflowInt(int64(t.n)):
		v.SetInt(int64(t.n))
	case v.CanUint() && unsigned && !v.OverflowUint(t.n):
		v.SetUint(t.n)
	default:
		d.fail(errRange)
	}
}

func (d *Decoder) entries(s *shape, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	d.Map(func(key []byte) {
		value := reflect.New(v.Type().Elem()).Elem()
		d.value(s.element, value)
		v.SetMapIndex(reflect.ValueOf(string(key)).Convert(v.Type().Key()), value)
	})
}

func (d *Decoder) elements(s *shape, v reflect.Value) {
	n := d.enter(classArray)
	v.SetZero()
	v.Grow(max(n, 1)) // an empty list is not nil
	v.SetLen(n)
	v.SetCap(n)
	for i := 0; i < n && d.err == nil; i++ {
		d.value(s.element, v.Index(i))
	}
	d.depth--
}
