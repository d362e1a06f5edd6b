package jsonscan

import (
	"bytes"
	"iter"
	"strings"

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
func (v Value) Kind() jsontext.Kind {
	if v.index == nil {
		return 0
	}
	first := v.index.text[v.index.nodes[v.node].start]
	if first <= '9' && first != '"' {
		return '0'
	}
	return jsontext.Kind(first)
}

// Text is what a string says. It is empty for any other value.
func (v Value) Text() string {
	if v.Kind() != '"' {
		return ""
	}
	raw := v.Raw()
	switch inner, spelled := raw[1:len(raw)-1], v.index.nodes[v.node].spelling; {
	case spelled == unusual || v.index.notUTF8:
		text, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // It replaces what is invalid.
		return string(text)
	case spelled == verbatim:
		return v.index.shared(inner)
	default:
		return unescape(inner)
	}
}

// maxShared is longer than an id, and than the path of most folders.
const maxShared = 96

// shared copies text into a string, unless the index has such a string from a short while ago.
func (x *Index) shared(text []byte) string {
	if x.recent == nil || len(text) > maxShared {
		return string(text)
	}
	last := &x.recent[slotOf(text)]
	if *last != string(text) {
		*last = string(text)
	}
	return *last
}

func unescape(rest []byte) string {
	var text strings.Builder
	text.Grow(len(rest))
	for i := bytes.IndexByte(rest, '\\'); i >= 0; i = bytes.IndexByte(rest, '\\') {
		text.Write(rest[:i])
		text.WriteByte(unescaped[rest[i+1]])
		rest = rest[i+2:]
	}
	text.Write(rest)
	return text.String()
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

// Members yields the names and values of an object.
func (v Value) Members() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		x := v.index
		for i, end := v.node+1, x.nodes[v.node].next; i < end; i = x.nodes[i+1].next {
			n := x.nodes[i]
			name := x.text[n.start+1 : n.end-1]
			if n.spelling != verbatim || x.notUTF8 {
				name = []byte(Value{x, i}.Text())
			}
			if !yield(name, Value{x, i + 1}) {
				return
			}
		}
	}
}

// Member is the value of an object's first member of this name, or else the zero Value.
func (v Value) Member(name string) Value {
	if v.Kind() != '{' {
		return Value{}
	}
	for found, member := range v.Members() {
		if string(found) == name {
			return member
		}
	}
	return Value{}
}

// Has reports whether the value is an object with a member of this name.
func (v Value) Has(name string) bool { return v.Member(name).index != nil }
