package jsonscan

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is a valid JSON value in an [Index]. As a field of a struct it puts off decoding, and the zero Value stands for
// a member that is absent.
type Value struct {
	index *Index
	node  uint32
}

// Parse indexes the value that text begins with, in an index of its own.
func Parse(text []byte) (Value, error) { return new(Index).Scan(text) }

// UnmarshalJSON serves a struct that the library is decoding.
func (v *Value) UnmarshalJSON(raw []byte) (err error) {
	*v, err = Parse(bytes.Clone(raw))
	return err
}

// UnmarshalScanned keeps the value as it is.
func (v *Value) UnmarshalScanned(from Value) error {
	*v = from
	return nil
}

// Raw is the value's text, which is not a copy.
func (v Value) Raw() jsontext.Value {
	if v.index == nil {
		return nil
	}
	n := &v.index.nodes[v.node]
	return v.index.text[n.start:n.end:n.end]
}

// Kind is the kind of the value, or 0 for the zero Value.
func (v Value) Kind() jsontext.Kind { return v.Raw().Kind() }

// Text is what a string says. It is empty for any other value.
func (v Value) Text() string {
	if v.Kind() != '"' {
		return ""
	}
	return string(v.unquoted())
}

func (v Value) unquoted() []byte {
	raw := v.Raw()
	if v.index.nodes[v.node].verbatim {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // It replaces what is invalid.
	return text
}

// Elements yields the values of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		nodes := v.index.nodes
		for i := v.node + 1; i < nodes[v.node].next && yield(Value{v.index, i}); {
			i = nodes[i].next
		}
	}
}

// members yields the names and values of an object.
func (v Value) members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		nodes := v.index.nodes
		for i := v.node + 1; i < nodes[v.node].next && yield(Value{v.index, i}.unquoted(), Value{v.index, i + 1}); {
			i = nodes[i+1].next
		}
	}
}

// Has reports whether the value is an object with a member of this name.
func (v Value) Has(name string) bool {
	if v.Kind() != '{' {
		return false
	}
	for found := range v.members() {
		if string(found) == name {
			return true
		}
	}
	return false
}
