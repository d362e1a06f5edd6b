package when

import (
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

func textOf(value ref.Val) string {
	text, _ := value.(types.String)
	return string(text)
}

// textsOf takes a text for a list of one.
func textsOf(value ref.Val) ([]string, error) {
	if one, ok := value.(types.String); ok {
		return []string{string(one)}, nil
	}
	texts, err := value.ConvertToNative(reflect.TypeFor[[]string]())
	if err != nil {
		return nil, err
	}
	return texts.([]string), nil
}

func native[T any](value T) ref.Val { return types.DefaultTypeAdapter.NativeToValue(value) }
