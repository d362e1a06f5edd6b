package providerlimits

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Schema is one level of a JSON Schema. The levels below it stay as they were written, with their order and their
// numbers.
type Schema map[string]jsontext.Value

// MakeRoot makes the schema fit to be the root of a tool's schema. It adds the keywords that providers require there,
// and drops those that they refuse.
func (s Schema) MakeRoot() {
	s["type"] = jsontext.Value(`"object"`)
	if s["properties"].Kind() != '{' {
		s["properties"] = jsontext.Value("{}")
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "enum"} {
		s.Drop(keyword)
	}
}

// Drop removes a keyword, and mentions it in the description instead. The schema never becomes stricter.
func (s Schema) Drop(keyword string) {
	value, found := s[keyword]
	if !found {
		return
	}
	delete(s, keyword)
	switch keyword {
	case "patternProperties":
		delete(s, "additionalProperties")
	case "allOf", "anyOf", "oneOf":
		delete(s, "unevaluatedProperties")
	}
	var description string
	_ = json.Unmarshal(s["description"], &description, jsontext.AllowInvalidUTF8(true)) // there may be none
	description = strings.TrimSpace(fmt.Sprintf("%s (%s: %s)", description, keyword, value))
	s["description"], _ = jsontext.AppendQuote(nil, description) // it fails only to say that it replaced invalid UTF-8
}
