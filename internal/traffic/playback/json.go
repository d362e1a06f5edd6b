package playback

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type (
	object = map[string]any
	// literal is a number as it was written, or true, false or null.
	literal string
)

func isDocument(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") || strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
}

// decode reads a JSON value without rounding its numbers. A value that is nested too deeply becomes one literal.
func decode(text string) (any, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true))
	value, err := decodeNext(decoder)
	if err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		err = errors.New("there is more after the value")
	}
	if err != nil {
		return literal(text), err
	}
	return value, nil
}

func decodeNext(d *jsontext.Decoder) (any, error) {
	const maxDepth = 64
	if d.StackDepth() > maxDepth {
		value, err := d.ReadValue()
		return literal(value), err
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	kind := token.Kind()
	switch kind {
	case '"':
		return token.String(), nil
	case '{', '[':
	default:
		return literal(token.String()), nil
	}
	var items []any
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		item, err := decodeNext(d)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err = d.ReadToken(); err != nil || kind == '[' {
		return items, err
	}
	fields := object{}
	for pair := range slices.Chunk(items, 2) {
		fields[fmt.Sprint(pair[0])] = pair[1]
	}
	return fields, nil
}
