package loose

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/jsonscan"
)

// Maybe is a field that one harness uses as a T and another for something else. In that case Value stays zero.
type Maybe[T any] struct{ Value T }

func (m *Maybe[T]) UnmarshalJSON(raw []byte) error {
	var value T
	if fits(raw, &value) {
		m.Value = value
	}
	return nil
}

// fits decodes JSON, and reports whether that worked. Inlined, it would be compiled again for each T in each package.
//
//go:noinline
func fits(raw []byte, into any) bool { return json.Unmarshal(raw, into, Lenient) == nil }

func (m *Maybe[T]) UnmarshalScanned(v jsonscan.Value) error {
	var value T
	if v.Decode(&value) == nil {
		m.Value = value
	}
	return nil
}

// Cell is a field that a database may keep as a string of JSON, in which case Quoted is set. An empty string means no
// value.
type Cell[T any] struct {
	Value  T
	Quoted bool
}

func (c *Cell[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, &c.Value)
	}
	var text string
	if err := json.UnmarshalDecode(dec, &text); err != nil {
		return err
	}
	if c.Quoted = true; strings.TrimSpace(text) == "" {
		return nil
	} else if !jsontext.Value(text).IsValid(Lenient) {
		return errors.New("the text here is not JSON")
	}
	return WithoutPosition(json.Unmarshal([]byte(text), &c.Value, Lenient))
}

// OneOrMany is a list that may also be written as its only element.
type OneOrMany[T any] []T

func (l *OneOrMany[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*[]T)(l))
	}
	*l = make([]T, 1)
	return json.UnmarshalDecode(dec, &(*l)[0])
}
