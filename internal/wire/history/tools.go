package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lru"
	"github.com/agentlog/agentlog/internal/providerlimits"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Tool is a tool in the form that every API takes: its name is valid everywhere, and its schema describes an object.
type Tool struct {
	Name        string
	Description string
	Schema      jsontext.Value
}

// shapeTools shapes the tools and sorts them, so that a change in their order does not lose the prompt cache.
func shapeTools(defs []eventlog.ToolDef) ([]Tool, error) {
	tools := make([]Tool, len(defs))
	for i, def := range defs {
		schema, err := cachedSchema(def.Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of tool %q: %w", def.Name, err)
		}
		tools[i] = Tool{providerlimits.Name(def.Name), def.Description, schema}
	}
	sorting.Stable(tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools, nil
}

// maxCachedSchemas is far more than the tools of the agents in one process.
const maxCachedSchemas = 4096

var schemaCache = lru.New[string, jsontext.Value](maxCachedSchemas)

// cachedSchema is objectSchema with a cache, because every request repeats the same tools. The caller must not modify
// the result.
func cachedSchema(text string) (jsontext.Value, error) {
	if schema, ok := schemaCache.Get(text); ok {
		return schema, nil
	}
	schema, err := objectSchema(text)
	if err == nil {
		schemaCache.Add(text, schema)
	}
	return schema, err
}

// objectSchema rewrites a schema so that providers accept it for a tool. The result may be looser than the original,
// against which the runtime still checks the arguments.
func objectSchema(text string) (jsontext.Value, error) {
	var schema providerlimits.Schema
	if !blank(text) && text != "true" {
		if err := json.Unmarshal([]byte(text), &schema); err != nil {
			return nil, err
		}
	}
	if schema == nil {
		schema = providerlimits.Schema{}
	}
	var types []string
	kind := schema["type"]
	mayBeObject := kind == nil || string(kind) == `"object"` || json.Unmarshal(kind, &types) == nil && slices.Contains(types, "object")
	if !mayBeObject {
		return nil, fmt.Errorf("its type is %.40q, and a model takes only an object", kind)
	}
	schema.MakeRoot()
	return json.Marshal(schema, json.Deterministic(true))
}

// restoreNames gives the calls of a reply the original names of their tools.
func restoreNames(reply eventlog.Content, tools []eventlog.ToolDef) {
	for _, b := range reply {
		if b.Call == nil {
			continue
		}
		if i := slices.IndexFunc(tools, func(t eventlog.ToolDef) bool { return providerlimits.Name(t.Name) == b.Call.Tool }); i >= 0 {
			b.Call.Tool = tools[i].Name
		}
	}
}

// wireArgs wraps arguments that are not a JSON object in one. Anthropic accepts only an object, and so do servers that
// fill in a chat template.
func wireArgs(args string) string {
	if blank(args) {
		return "{}"
	}
	if value := jsontext.Value(args); value.Kind() == '{' && value.IsValid() {
		return args
	}
	quoted, _ := jsontext.AppendQuote(nil, args) // it fails only to say that it replaced invalid UTF-8
	return `{"invalid_arguments":` + string(quoted) + `}`
}
