// Package otlp decodes OpenTelemetry's trace format, in JSON or protobuf, into plain spans. It knows nothing of what
// their attributes mean.
//
// It does not use the generated OTLP types. They would bring protobuf's reflection into every program that reads a
// transcript, and their JSON decoder misreads OTLP's hexadecimal ids as base64.
package otlp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/sorting"
)

// Span is one operation in a trace.
type Span struct {
	// The ids are in lower-case hexadecimal. A root has no Parent.
	Trace, ID, Parent string
	Name              string
	// Scope names the instrumentation that made the span.
	Scope string
	// Start and End are in nanoseconds since 1970, or zero if they are not known.
	Start, End uint64
	Attributes Attributes
	// Resource describes the program. The spans of one batch share it.
	Resource Attributes
	Events   []Event
	// Failed is set if the span's status is an error, which Status may describe.
	Failed bool
	Status string
}

// Event is something that happened during a span.
type Event struct {
	Name       string
	Attributes Attributes
}

// Attributes holds each value as text: a string as it is, and any other value as JSON. A structured value thus reads
// the same as the JSON string that most instrumentation writes in its place.
type Attributes map[string]string

// First returns the value of the first of the keys that has one.
func (a Attributes) First(keys ...string) string {
	for _, key := range keys {
		if value := a[key]; value != "" {
			return value
		}
	}
	return ""
}

// List returns a list of objects that was flattened into keys such as "name.0.role". Gaps in the indexes are closed.
func (a Attributes) List(name string) []Attributes {
	prefix, byIndex := name+".", map[int]Attributes{}
	for key, value := range a {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok {
			continue
		}
		digits, field, _ := strings.Cut(rest, ".")
		if i, err := strconv.Atoi(digits); err == nil && strconv.Itoa(i) == digits {
			if byIndex[i] == nil {
				byIndex[i] = Attributes{}
			}
			byIndex[i][field] = value
		}
	}
	list := make([]Attributes, 0, len(byIndex))
	for _, i := range sorting.Collect(maps.Keys(byIndex), cmp.Compare) {
		list = append(list, byIndex[i])
	}
	return list
}

// statusError is the code of a span that failed.
const statusError = 2

// maxDepth bounds how deep lists and maps may nest in an attribute.
const maxDepth = 100

var errTooDeep = fmt.Errorf("an attribute nests deeper than the limit of %d levels", maxDepth)

// keyValue and anyValue are OTLP's messages of those names. Both encodings are decoded into them.
type keyValue struct {
	Key   string   `json:"key"`
	Value anyValue `json:"value"`
}

type anyValue struct {
	String *string         `json:"stringValue"`
	Bool   *bool           `json:"boolValue"`
	Int    *number         `json:"intValue"`
	Double *number         `json:"doubleValue"`
	Bytes  *string         `json:"bytesValue"` // in base64
	Array  *list[anyValue] `json:"arrayValue"`
	Map    *list[keyValue] `json:"kvlistValue"`
}

type list[T any] struct {
	Values []T `json:"values"`
}

// number is the text of a number, which JSON may give with or without quotes.
type number string

func bytesValue(data []byte) *string { return new(base64.StdEncoding.EncodeToString(data)) }

func doubleValue(bits uint64) *number {
	return new(number(strconv.FormatFloat(math.Float64frombits(bits), 'g', -1, 64)))
}

func attributesOf(pairs []keyValue) (Attributes, error) {
	attributes := make(Attributes, len(pairs))
	for _, pair := range pairs {
		if pair.Value.String != nil {
			attributes[pair.Key] = *pair.Value.String
			continue
		}
		text, err := pair.Value.appendJSON(nil, 0)
		if err != nil {
			return nil, err
		}
		if string(text) != "null" {
			attributes[pair.Key] = string(text)
		}
	}
	return attributes, nil
}

func (v *anyValue) appendJSON(text []byte, depth int) (_ []byte, err error) {
	switch {
	case depth > maxDepth:
		return nil, errTooDeep
	case v.String != nil:
		return appendQuoted(text, *v.String), nil
	case v.Bytes != nil:
		return appendQuoted(text, *v.Bytes), nil
	case v.Bool != nil:
		return strconv.AppendBool(text, *v.Bool), nil
	case v.Int != nil:
		return v.Int.appendJSON(text), nil
	case v.Double != nil:
		return v.Double.appendJSON(text), nil
	case v.Array != nil:
		text = append(text, '[')
		for i := 0; i < len(v.Array.Values) && err == nil; i++ {
			text, err = v.Array.Values[i].appendJSON(appendComma(text, i), depth+1)
		}
		return append(text, ']'), err
	case v.Map != nil:
		text = append(text, '{')
		for i := 0; i < len(v.Map.Values) && err == nil; i++ {
			pair := &v.Map.Values[i]
			text, err = pair.Value.appendJSON(append(appendQuoted(appendComma(text, i), pair.Key), ':'), depth+1)
		}
		return append(text, '}'), err
	}
	return append(text, "null"...), nil
}

// appendJSON writes null for what JSON has no number for, such as NaN.
func (n number) appendJSON(text []byte) []byte {
	if value := jsontext.Value(n); value.Kind() == '0' && value.IsValid() {
		return append(text, n...)
	}
	return append(text, "null"...)
}

func appendComma(text []byte, index int) []byte {
	if index > 0 {
		return append(text, ',')
	}
	return text
}

func appendQuoted(text []byte, s string) []byte {
	text, _ = jsontext.AppendQuote(text, s) // It fails only for invalid UTF-8, which it replaces.
	return text
}
