package transcript

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// keys is the set of an object's keys, which is most of what detection goes by.
type keys map[string]bool

func keysOf(v value) keys {
	found := keys{}
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.raw), lenient)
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

func (k keys) has(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !k[name] })
}

// member is the value of one of an object's keys, or the zero value.
func (v value) member(name string) value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.raw), lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return value{}
	}
	for dec.PeekKind() == '"' {
		key, _ := dec.ReadToken() // the value is known to be valid
		found := key.String() == name
		if raw, _ := dec.ReadValue(); found {
			start := int(dec.InputOffset()) - len(raw)
			return value{v.raw[start:][:len(raw)], v.offset + start}
		}
	}
	return value{}
}

// first is the first element of a list, or the zero value.
func (v value) first() value {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v.raw), lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '[' || dec.PeekKind() == ']' {
		return value{}
	}
	raw, _ := dec.ReadValue() // the value is known to be valid
	start := int(dec.InputOffset()) - len(raw)
	return value{v.raw[start:][:len(raw)], v.offset + start}
}

// unquoted is the JSON that a text holds, or else the value itself.
func (v value) unquoted() value {
	if v.raw.Kind() != '"' {
		return v
	}
	if inner := jsontext.Value(textOf(v.raw)); inner.IsValid(lenient) {
		v.raw = bytes.TrimSpace(inner)
	}
	return v
}

func (v value) scalar() (s scalar) {
	_ = s.UnmarshalJSON(v.raw) // the value is known to be valid
	return s
}
