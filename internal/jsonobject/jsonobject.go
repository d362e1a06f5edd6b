// Package jsonobject splits a JSON object, such as a call's arguments, into its members without copying their text.
package jsonobject

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Member is a name with its value, which is still JSON.
type Member struct{ Name, Value string }

// usualMembers is room for the arguments of most calls.
const usualMembers = 4

type reader struct {
	jsontext.Decoder
	input bytes.Buffer
}

var readers = sync.Pool{New: func() any { return new(reader) }}

// Members lists an object's members in order. It reports false unless the text is one valid object, in which no name is repeated.
func Members(text string) (members []Member, ok bool) {
	return appendMembers(make([]Member, 0, usualMembers), text) // This is inlined, so the room is on the caller's stack.
}

func appendMembers(members []Member, text string) ([]Member, bool) {
	r := readers.Get().(*reader)
	defer readers.Put(r)
	r.input.Reset()
	r.input.WriteString(text)
	r.Reset(&r.input)
	if start, err := r.ReadToken(); err != nil || start.Kind() != '{' {
		return nil, false
	}
	next := func() (string, error) {
		value, err := r.ReadValue()
		end := int(r.InputOffset())
		return text[end-len(value) : end], err
	}
	for r.PeekKind() != '}' {
		name, err := next()
		if err != nil {
			return nil, false
		}
		value, err := next()
		if err != nil {
			return nil, false
		}
		name, _ = Text(name)
		members = append(members, Member{name, value})
	}
	if _, err := r.ReadToken(); err != nil {
		return nil, false
	}
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, false
	}
	return members, true
}

// Text unquotes a valid JSON value, if that is a string.
func Text(value string) (text string, isString bool) {
	if !strings.HasPrefix(value, `"`) {
		return "", false
	}
	if !strings.Contains(value, `\`) {
		return value[1 : len(value)-1], true
	}
	unquoted, err := jsontext.AppendUnquote(nil, value)
	return string(unquoted), err == nil
}
