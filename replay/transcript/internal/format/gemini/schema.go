package gemini

import (
	"strconv"
	"strings"
)

// jsonSchemaOf converts a schema in Google's dialect, which has its types in capitals. Python's SDK also writes the
// keywords in snake_case, with null for each that is not set.
func jsonSchemaOf(schema any) any {
	switch schema := schema.(type) {
	case []any:
		for i := range schema {
			schema[i] = jsonSchemaOf(schema[i])
		}
	case map[string]any:
		converted := map[string]any{}
		for keyword, v := range schema {
			if keyword = camelCase(keyword); v != nil && v != any("TYPE_UNSPECIFIED") {
				converted[keyword] = convertKeyword(keyword, v)
			}
		}
		if kind, ok := converted["type"].(string); ok && converted["nullable"] == true {
			converted["type"] = []string{kind, "null"}
		}
		return converted
	}
	return schema
}

func convertKeyword(keyword string, v any) any {
	text, isText := v.(string)
	named, isMap := v.(map[string]any)
	switch {
	case keyword == "type" && isText:
		return strings.ToLower(text)
	case keyword == "items" || keyword == "anyOf" || keyword == "additionalProperties":
		return jsonSchemaOf(v)
	case keyword == "properties" && isMap:
		for name := range named {
			named[name] = jsonSchemaOf(named[name])
		}
	case strings.HasPrefix(keyword, "min") || strings.HasPrefix(keyword, "max"): // Protobuf's JSON quotes long integers.
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
	}
	return v
}

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i := 1; i < len(words); i++ {
		if word := words[i]; word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}
