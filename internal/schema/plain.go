package schema

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentlog/agentlog/internal/jsonobject"
)

// plain is the part of a schema that can be checked without the validator, which takes several times as long. Most
// tools have only arguments of one simple type each, and most calls are right. A plain can only accept arguments:
// whatever it does not accept goes to the validator, which decides, and words the error.
type plain struct {
	types    map[string][]string // of each property that is limited by nothing but its type
	required []string
}

// plainOf returns nil if the schema says anything about the object as a whole, beyond which members it has.
func plainOf(s *jsonschema.Schema) *plain {
	rest := withoutNotes(s)
	rest.Schema, rest.Properties, rest.PropertyOrder, rest.Required, rest.AdditionalProperties = "", nil, nil, nil, nil
	if !reflect.DeepEqual(rest, jsonschema.Schema{Type: "object"}) {
		return nil
	}
	p := &plain{types: map[string][]string{}, required: s.Required}
	for name, property := range s.Properties {
		if reflect.DeepEqual(withoutNotes(property), jsonschema.Schema{Type: property.Type, Types: property.Types}) {
			p.types[name] = append(slices.Clip(property.Types), property.Type)
		}
	}
	return p
}

// withoutNotes leaves out the keywords that only describe a value.
func withoutNotes(s *jsonschema.Schema) jsonschema.Schema {
	rest := *s
	rest.Title, rest.Description, rest.Default, rest.Examples = "", "", nil, nil
	return rest
}

// accepts reports whether args surely fit. A nil plain accepts nothing.
func (p *plain) accepts(args string) bool {
	if p == nil {
		return false
	}
	members, isObject := jsonobject.Members(args)
	required := 0
	for _, m := range members {
		if !hasType(m.Value, p.types[m.Name]) {
			return false
		}
		if slices.Contains(p.required, m.Name) {
			required++
		}
	}
	return isObject && required == len(p.required)
}

// maxExactDigits is how many digits a number can have, and surely be read without loss.
const maxExactDigits = 15

// hasType reports whether a valid JSON value is a string, a boolean or a short whole number, and one of the types.
func hasType(value string, types []string) bool {
	switch value[0] {
	case '"':
		return slices.Contains(types, "string")
	case 't', 'f':
		return slices.Contains(types, "boolean")
	}
	whole := len(value) <= maxExactDigits && strings.Trim(value, "-0123456789") == ""
	return whole && (slices.Contains(types, "integer") || slices.Contains(types, "number"))
}
