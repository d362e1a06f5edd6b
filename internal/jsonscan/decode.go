package jsonscan

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// Unmarshaler is a type that decodes itself from an indexed value. It must also have a method by which the library
// decodes it, to the same result. A string type must take a JSON string as it is, since a struct's field is given it directly.
type Unmarshaler interface {
	UnmarshalScanned(Value) error
}

// Decode stores the value in what into points to, as json.Unmarshal would. An error does not say where its cause is;
// json.Unmarshal fails too, and does.
func (v Value) Decode(into any) error {
	target := reflect.ValueOf(into).Elem()
	return decoderOf(target.Type())(v, target)
}

type decoder func(Value, reflect.Value) error

var decoders sync.Map // by type

func decoderOf(t reflect.Type) decoder {
	found, ok := decoders.Load(t)
	if !ok {
		found, _ = decoders.LoadOrStore(t, newDecoder(t))
	}
	return found.(decoder)
}

func newDecoder(t reflect.Type) decoder {
	switch p := reflect.PointerTo(t); {
	case p.Implements(reflect.TypeFor[Unmarshaler]()):
		return func(v Value, to reflect.Value) error { return to.Addr().Interface().(Unmarshaler).UnmarshalScanned(v) }
	case decodesItself(t):
	case t.Kind() == reflect.String:
		return decodeString
	case t.Kind() == reflect.Pointer:
		return pointerDecoder(t)
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
		return sliceDecoder(t)
	case t.Kind() == reflect.Struct:
		return structDecoder(t)
	}
	return byLibrary
}

func decodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[json.UnmarshalerFrom]()) ||
		p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

func byLibrary(v Value, to reflect.Value) error {
	return json.Unmarshal(v.Raw(), to.Addr().Interface(), Lenient)
}

func decodeString(v Value, to reflect.Value) error {
	if v.Kind() != '"' {
		return byLibrary(v, to)
	}
	to.SetString(v.Text())
	return nil
}

func pointerDecoder(t reflect.Type) decoder {
	element := sync.OnceValue(func() decoder { return decoderOf(t.Elem()) }) // Not yet, since a type may point to itself.
	return func(v Value, to reflect.Value) error {
		if v.Kind() == 'n' {
			to.SetZero()
			return nil
		}
		if to.IsNil() {
			to.Set(reflect.New(t.Elem()))
		}
		return element()(v, to.Elem())
	}
}

func sliceDecoder(t reflect.Type) decoder {
	element := sync.OnceValue(func() decoder { return decoderOf(t.Elem()) })
	return func(v Value, to reflect.Value) error {
		if v.Kind() != '[' {
			return byLibrary(v, to)
		}
		to.Set(reflect.MakeSlice(t, 0, 0))
		for item := range v.Elements() {
			last := to.Len()
			to.Grow(1)
			to.SetLen(last + 1)
			if err := element()(item, to.Index(last)); err != nil {
				return err
			}
		}
		return nil
	}
}

type field struct {
	name   string
	index  []int
	decode decoder
	isText bool
}

// fields holds a struct's fields by the length and the ends of their names, which is quicker than a map's hash.
type fields [256][]field

func slotOf(name []byte) uint8 {
	if len(name) == 0 {
		return 0
	}
	return uint8(len(name))*31 + name[0]*7 + name[len(name)-1]
}

func (all *fields) find(name []byte) *field {
	some := all[slotOf(name)]
	for i := range some {
		if some[i].name == string(name) {
			return &some[i]
		}
	}
	return nil
}

// add adds the fields of a struct that is embedded at index. It reports false if one has more than a plain name of its
// own, and so is subject to the library's finer rules.
func (all *fields) add(t reflect.Type, index []int) bool {
	for f := range t.Fields() {
		tag, place := f.Tag.Get("json"), slices.Concat(index, f.Index)
		switch name := cmp.Or(tag, f.Name); {
		case f.Anonymous:
			if tag != "" || f.Type.Kind() != reflect.Struct || decodesItself(f.Type) || !all.add(f.Type, place) {
				return false
			}
		case tag == "-" || !f.IsExported():
		case strings.ContainsAny(name, `,'\`) || all.find([]byte(name)) != nil:
			return false
		default:
			some := &all[slotOf([]byte(name))]
			*some = append(*some, field{name, place, decoderOf(f.Type), takesText(f.Type)})
		}
	}
	return true
}

func takesText(t reflect.Type) bool {
	return t.Kind() == reflect.String && (!decodesItself(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[Unmarshaler]()))
}

func structDecoder(t reflect.Type) decoder {
	all := new(fields)
	if !all.add(t, nil) {
		return byLibrary
	}
	return func(v Value, to reflect.Value) error {
		if v.Kind() != '{' {
			return byLibrary(v, to)
		}
		for name, member := range v.Members() {
			switch f := all.find(name); {
			case f == nil:
			case f.isText && member.Kind() == '"':
				to.FieldByIndex(f.index).SetString(member.Text())
			default:
				if err := f.decode(member, to.FieldByIndex(f.index)); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
