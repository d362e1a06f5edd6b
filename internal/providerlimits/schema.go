package providerlimits

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Schema is one level of a JSON Schema. What is below it stays as it was written, with its order and its numbers.
type Schema map[string]jsontext.Value

// MakeRoot spells out what providers will not assume of a tool's schema, and drops what they refuse at its root.
func (s Schema) MakeRoot() {
	s["type"] = jsontext.Value(`"object"`)
	if s["properties"].Kind() != '{' {
		s["properties"] = jsontext.Value("{}")
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "enum"} {
		s.Drop(keyword)
	}
}

// Drop turns a keyword into words in the description. The schema then asks no more than it did.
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
