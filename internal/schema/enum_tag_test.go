package schema

import (
	"reflect"
	"testing"
)

// These tags cannot be written on a struct here, since go vet refuses them.
func TestAMalformedEnumTagIsNotPassedOver(t *testing.T) {
	for _, tags := range []reflect.StructTag{`enum:a,b`, `json:"a" enum: "a,b"`, `json:"a",enum:"a,b"`, `enum:"a,b`} {
		if _, err := enumTag(tags); err == nil {
			t.Errorf("%s is no error", tags)
		}
	}
}
