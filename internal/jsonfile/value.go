package jsonfile

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/loose"
)

// Value is a JSON value, with its offset in the document.
type Value struct {
	Raw    jsontext.Value
	Offset int
}

// Elements returns the values of a list, which must be valid.
func (v Value) Elements() (items []Value) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.Raw), loose.Lenient)
	for _, err := dec.ReadToken(); err == nil && dec.PeekKind() != ']'; {
		var raw jsontext.Value
		raw, err = dec.ReadValue()
		start := int(dec.InputOffset()) - len(raw)
		items = append(items, Value{v.Raw[start:][:len(raw)], v.Offset + start})
	}
	return items
}

// Keys is the set of an object's keys. Detection goes mostly by these.
type Keys map[string]bool

// KeysOf returns the keys of an object. The set is empty for any other value.
func KeysOf(v Value) Keys {
	found := Keys{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.Raw), loose.Lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return found
	}
	for dec.PeekKind() == '"' {
		name, _ := dec.ReadToken() // the value is known to be valid
		found[name.String()] = true
		_ = dec.SkipValue()
	}
	return found
}

// Has reports whether the set has all the names.
func (k Keys) Has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !k[name] })
}

// Member returns the value of an object's key, or the zero value.
func (v Value) Member(name string) Value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.Raw), loose.Lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return Value{}
	}
	for dec.PeekKind() == '"' {
		key, _ := dec.ReadToken() // the value is known to be valid
		found := key.String() == name
		if raw, _ := dec.ReadValue(); found {
			start := int(dec.InputOffset()) - len(raw)
			return Value{v.Raw[start:][:len(raw)], v.Offset + start}
		}
	}
	return Value{}
}

// First returns the first element of a list, or the zero value.
func (v Value) First() Value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.Raw), loose.Lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '[' || dec.PeekKind() == ']' {
		return Value{}
	}
	raw, _ := dec.ReadValue() // the value is known to be valid
	start := int(dec.InputOffset()) - len(raw)
	return Value{v.Raw[start:][:len(raw)], v.Offset + start}
}

// Unquoted returns the JSON that a string holds, or else the value itself.
func (v Value) Unquoted() Value {
	if v.Raw.Kind() != '"' {
		return v
	}
	if inner := jsontext.Value(loose.TextOf(v.Raw)); inner.IsValid(loose.Lenient) {
		v.Raw = bytes.TrimSpace(inner)
	}
	return v
}

// Scalar returns a string, a number or a boolean as text.
func (v Value) Scalar() (s loose.Scalar) {
	_ = s.UnmarshalJSON(v.Raw) // the value is known to be valid
	return s
}
