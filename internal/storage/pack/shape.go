package pack

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// shape describes how a type is stored. It is computed once for each type. The msgpack library reflects on every value
// instead, which costs a third of a replay.
type shape struct {
	form    form
	element *shape // of a pointer, a slice or a map
	fields  []field
}

// form is a kind of Go type, as far as the format tells kinds apart.
type form uint8

const (
	formNone form = iota // cannot be stored
	formString
	formBool
	formInt
	formUint
	formStruct
	formPointer
	formMap
	formBinary
	formList
)

func formOf(t reflect.Type) form {
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case kind == reflect.String:
		return formString
	case kind == reflect.Bool:
		return formBool
	case zero.CanInt():
		return formInt
	case zero.CanUint():
		return formUint
	case kind == reflect.Struct:
		return formStruct
	case kind == reflect.Pointer:
		return formPointer
	case kind == reflect.Map && t.Key().Kind() == reflect.String:
		return formMap
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return formBinary
	case kind == reflect.Slice:
		return formList
	}
	return formNone
}

// field is a struct field, named by its json tag. The fields of an embedded struct count as the outer struct's.
type field struct {
	*shape
	name      string
	key       string // the name as it is stored
	index     []int
	omitEmpty bool
}

// in returns the field's value in a struct.
func (f *field) in(v reflect.Value) reflect.Value {
	if len(f.index) == 1 {
		return v.Field(f.index[0])
	}
	return v.FieldByIndex(f.index)
}

// Type is a Go type that a [Decoder] can make values of.
type Type struct {
	goType reflect.Type
	shape  func() *shape
}

// TypeOf returns the Type of what pointer points at. It leaves the work of describing that until it is first needed.
func TypeOf(pointer any) Type {
	t := reflect.TypeOf(pointer).Elem()
	return Type{t, sync.OnceValue(func() *shape { return shapeOf(t) })}
}

var shapes sync.Map // of reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	known, ok := shapes.Load(t)
	if !ok {
		known, _ = shapes.LoadOrStore(t, shapeBuilder{}.shape(t))
	}
	return known.(*shape)
}

// shapeBuilder holds the shapes that are being computed, since a type may contain itself.
type shapeBuilder map[reflect.Type]*shape

func (seen shapeBuilder) shape(t reflect.Type) *shape {
	if s := seen[t]; s != nil {
		return s
	}
	s := &shape{form: formOf(t)}
	seen[t] = s
	switch s.form {
	case formPointer, formList, formMap:
		s.element = seen.shape(t.Elem())
	case formStruct:
		for _, f := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && !f.Anonymous && name != "-" {
				name = cmp.Or(name, f.Name)
				key := appendString(nil, name)
				s.fields = append(s.fields, field{seen.shape(f.Type), name, string(key), f.Index, options == "omitempty"})
			}
		}
	default:
	}
	return s
}

func notStorable(t reflect.Type) error { return fmt.Errorf("a %s is not part of the format", t) }
