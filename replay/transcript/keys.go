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
			return value{raw: raw}
		}
	}
	return value{}
}
