package mcp

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/providerlimits"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/internal/sorting"
)

const (
	maxSchema = 256 << 10
	// maxSchemaDepth bounds the work of loosening, which reads each level anew.
	maxSchemaDepth = 32
	anyObject      = `{"properties":{},"type":"object"}`
)

type node = providerlimits.Schema

// usableSchema returns a schema that the runtime can compile and that providers accept. It is never stricter than the
// server's schema, which the server still enforces. A constraint that it drops is told to the model in a description.
func usableSchema(schema jsontext.Value) string {
	var root node
	if len(schema) > maxSchema || json.Unmarshal(schema, &root, lenient) != nil || root == nil {
		return anyObject
	}
	root.MakeRoot()
	if draft := root["$schema"]; draft != nil && !compiles(encode(node{"$schema": draft})) {
		delete(root, "$schema")
	}
	text := encode(root)
	if compiles(text) {
		return string(text)
	}
	for _, keepRefs := range []bool{true, false} {
		if loose := loosen(text, keepRefs, 0); compiles(loose) {
			return string(loose)
		}
	}
	return anyObject
}

// loosen drops each keyword that cannot be compiled. References within the schema can only be judged as a whole.
func loosen(schema jsontext.Value, keepRefs bool, depth int) jsontext.Value {
	if kind := schema.Kind(); kind == 't' || kind == 'f' {
		return schema
	}
	var n node
	if depth > maxSchemaDepth || json.Unmarshal(schema, &n, lenient) != nil || n == nil {
		return jsontext.Value("{}")
	}
	below := func(schema jsontext.Value) jsontext.Value { return loosen(schema, keepRefs, depth+1) }
	for _, keyword := range sorting.Keys(n) {
		var (
			value = n[keyword]
			named node
			list  []jsontext.Value
		)
		switch {
		case value == nil, keyword == "$ref" && keepRefs && strings.HasPrefix(string(value), `"#`):
		case slices.Contains(holdNamed, keyword) && json.Unmarshal(value, &named, lenient) == nil:
			for name := range named {
				named[name] = below(named[name])
			}
			n[keyword] = encode(named)
		case slices.Contains(holdList, keyword) && json.Unmarshal(value, &list, lenient) == nil:
			for i := range list {
				list[i] = below(list[i])
			}
			n[keyword] = encode(list)
		case keyword == "items" || keyword == "additionalProperties":
			n[keyword] = below(value)
		case keyword == "$ref" || !compiles(encode(node{keyword: value})):
			n.Drop(keyword)
		}
	}
	if branches := n["oneOf"]; branches != nil && n["anyOf"] == nil { // loosened branches may overlap
		n["anyOf"] = branches
		delete(n, "oneOf")
	}
	n.Drop("oneOf")
	delete(n, "unevaluatedProperties") // what was dropped may have evaluated them
	return encode(n)
}

// The keywords that hold several schemas.
var (
	holdNamed = []string{"properties", "$defs", "definitions"}
	holdList  = []string{"allOf", "anyOf", "oneOf", "prefixItems", "items"}
)

func compiles(text jsontext.Value) bool { return schema.Compiles(string(text)) }

// encode cannot fail on strings and on JSON that was read a moment ago.
func encode[T string | node | []jsontext.Value](value T) jsontext.Value {
	text, _ := json.Marshal(value, lenient, json.Deterministic(true))
	return text
}
