package loose

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// WithoutPosition drops the position from an error in a value that was decoded by itself. The caller's decoder then
// reports the position of the whole value in the file.
func WithoutPosition(err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return CauseOf(semantic)
	}
	return err
}

// CauseOf returns what a decoding error is about, without the names of Go types.
func CauseOf(semantic *json.SemanticError) error {
	if semantic.Err == nil {
		return fmt.Errorf("%s does not belong here", Describe(semantic.JSONKind))
	}
	return semantic.Err
}

// Describe names a kind of JSON value for an error message.
func Describe(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "an object"
	case '[':
		return "a list"
	case '"':
		return "text"
	case '0':
		return "a number"
	default:
		return kind.String()
	}
}
