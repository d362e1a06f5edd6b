package fold

import (
	"reflect"
	"testing"
)

func TestASnapshotHoldsEveryPart(t *testing.T) {
	s, inSnapshot := New("s"), map[reflect.Type]bool{}
	for field := range reflect.TypeOf(s.parts()).Elem().Fields() {
		inSnapshot[field.Type.Elem()] = true
	}
	for field := range reflect.TypeFor[State]().Fields() {
		if field.Type.Kind() == reflect.Struct && !inSnapshot[field.Type] {
			t.Errorf("State.parts lacks the part %s", field.Name)
		}
	}
}
