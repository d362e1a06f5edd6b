package loose

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// TextOf returns the text of a JSON string, or "" for any other value.
func TextOf(raw jsontext.Value) (text string) {
	_ = json.Unmarshal(raw, &text, Lenient)
	return text
}

// Compact returns a value without its white space, so the layout of its file does not matter. The result does not refer
// to raw's memory.
func Compact(raw jsontext.Value) string {
	text, err := jsontext.AppendFormat(nil, raw, Lenient)
	if err != nil {
		return ""
	}
	return string(text)
}

// Sorted is like [Compact], but also sorts the keys and writes 1.0 as 1. It returns "" for invalid JSON.
func Sorted(raw jsontext.Value) string {
	text, err := jsontext.AppendFormat(nil, raw, Lenient, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
	if err != nil {
		return ""
	}
	return string(text)
}

// Canonical returns the form in which two calls' arguments are compared: that of [Sorted], or the text itself if it is
// not JSON.
func Canonical(args string) string {
	return cmp.Or(Sorted(jsontext.Value(args)), args)
}
