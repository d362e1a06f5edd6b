package pack

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"
)

// shape is how a type is stored. It is worked out once, where msgpack's own reflection does so for every value,
// which took a third of a replay.
type shape struct {
	element *shape // of a pointer, a slice or a map
	fields  []field
}

// field is named by its json tag. Those of an embedded struct count as the outer one's.
type field struct {
	*shape
	name      string
	index     []int
	omitEmpty bool
}

var shapes sync.Map // of reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	known, ok := shapes.Load(t)
	if !ok {
		known, _ = shapes.LoadOrStore(t, survey{}.shape(t))
	}
	return known.(*shape)
}

// survey has the types that are being worked out, since one may contain itself.
type survey map[reflect.Type]*shape

func (seen survey) shape(t reflect.Type) *shape {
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
				s.fields = append(s.fields, field{seen.shape(f.Type), cmp.Or(name, f.Name), f.Index, options == "omitempty"})
			}
		}
	default:
	}
	return s
}

func isBinary(t reflect.Type) bool { return t.Elem().Kind() == reflect.Uint8 }

func notStorable(t reflect.Type) error { return fmt.Errorf("a %s is not part of the format", t) }
