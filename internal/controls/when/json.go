package when

import (
	"errors"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/lru"
)

func argsValue(text string) ref.Val {
	value, err := jsonValue(text)
	if err != nil {
		return types.WrapErr(toolcall.ErrArguments)
	}
	return value
}

// resultValue parses a result that is JSON, and leaves any other as text.
func resultValue(text string) ref.Val {
	if value, err := jsonValue(text); err == nil {
		return value
	}
	return types.String(text)
}

// exactInDouble is the size up to which a double holds every integer.
const exactInDouble = 1 << 53

// exactIntegers keeps an integer that a double would round, since such numbers are usually ids.
var exactIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, value *any) error {
	if dec.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	digits, err := dec.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil && (n > exactInDouble || n < -exactInDouble) {
		*value = n
		return nil
	}
	*value, err = strconv.ParseFloat(string(digits), 64)
	return err
}))

// A condition on calls reads the same arguments at every later call, so the short ones stay parsed.
const maxParsed, maxParsedLen = 8192, 1024

var parsedValues = lru.New[string, ref.Val](maxParsed)

func jsonValue(text string) (ref.Val, error) {
	short := len(text) <= maxParsedLen
	if short {
		if parsed, ok := parsedValues.Get(text); ok {
			return parsed, nil
		}
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value, exactIntegers); err != nil {
		return nil, err
	}
	if short {
		parsedValues.Add(text, native(value))
	}
	return native(value), nil
}
