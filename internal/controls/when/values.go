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
	if list, ok := value.(*literalList); ok {
		return list.texts, nil
	}
	switch list := value.Value().(type) { // These spare a conversion by reflection.
	case []string:
		return list, nil
	case []ref.Val:
		texts := make([]string, 0, len(list))
		for _, item := range list {
			if text, ok := item.(types.String); ok {
				texts = append(texts, string(text))
			}
		}
		if len(texts) == len(list) {
			return texts, nil
		}
	}
	texts, err := value.ConvertToNative(reflect.TypeFor[[]string]())
	if err != nil {
		return nil, err
	}
	return texts.([]string), nil
}

func native[T any](value T) ref.Val { return types.DefaultTypeAdapter.NativeToValue(value) }
