package wire

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts invalid UTF-8 and repeated names, so that one stray byte does not fail a whole request or reply.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Decode parses JSON that a server sent.
func Decode[T any](data []byte) (value T, err error) {
	if err := json.Unmarshal(data, &value, lenient); err != nil {
		return value, fmt.Errorf("the reply is cut short or malformed: %w", err)
	}
	return value, nil
}

// Encode returns the JSON of a value. The output is deterministic, and strings inside raw values keep their escapes.
func Encode[T any](value T) ([]byte, error) {
	return json.Marshal(value, lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true))
}

// IsSet reports whether a field was present and not null.
func IsSet(field jsontext.Value) bool { return len(field) > 0 && field.Kind() != 'n' }

// Verbatim decodes a field that may have any type. It holds the text of a JSON string, the source of any other value,
// or nothing for null. A string that is not UTF-8 is an error, because a call's arguments must never be repaired.
type Verbatim string

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Verbatim) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind == '"' || kind == 'n' {
		return json.Unmarshal(data, (*string)(v))
	}
	*v = Verbatim(data)
	return nil
}

// IsJSON reports whether text is one whole JSON value.
func IsJSON(text string) bool { return jsontext.Value(text).IsValid(lenient) }
