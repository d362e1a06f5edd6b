package pack

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// shape describes how a type is stored. It is computed once for each type. The msgpack library reflects on every value
// instead, which costs a third of a replay.
type shape struct {
	element *shape // of a pointer, a slice or a map
	fields  []field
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
	s := new(shape)
	seen[t] = s
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		s.element = seen.shape(t.Elem())
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && !f.Anonymous && name != "-" {
				name = cmp.Or(name, f.Name)
				key, _ := msgpack.Marshal(name) // a string cannot fail
				s.fields = append(s.fields, field{seen.shape(f.Type), name, string(key), f.Index, options == "omitempty"})
			}
		}
	default:
	}
	return s
}

func isBinary(t reflect.Type) bool { return t.Elem().Kind() == reflect.Uint8 }

func notStorable(t reflect.Type) error { return fmt.Errorf("a %s is not part of the format", t) }
