package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/providerlimits"
)

// Tool is a tool as every API takes it: its name is portable, and its schema is that of an object.
type Tool struct {
	Name        string
	Description string
	Schema      jsontext.Value
}

// shapeTools sorts the tools, so that their order cannot cost a cache.
func shapeTools(defs []eventlog.ToolDef) ([]Tool, error) {
	tools := make([]Tool, len(defs))
	for i, def := range defs {
		schema, err := shapedSchema(def.Schema)
		if err != nil {
			return nil, fmt.Errorf("the schema of tool %q: %w", def.Name, err)
		}
		tools[i] = Tool{providerlimits.Name(def.Name), def.Description, schema}
	}
	slices.SortStableFunc(tools, func(a, b Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools, nil
}

// maxShaped is far more than the tools of the agents in one process.
const maxShaped = 4096

var shaped, _ = lru.New[string, jsontext.Value](maxShaped) // it fails only for a size below 1

// shapedSchema remembers what objectSchema gave, since every request has the same tools. The caller must not change it.
func shapedSchema(text string) (jsontext.Value, error) {
	if schema, ok := shaped.Get(text); ok {
		return schema, nil
	}
	schema, err := objectSchema(text)
	if err == nil {
		shaped.Add(text, schema)
	}
	return schema, err
}

// objectSchema may ask less than text does. The runtime still checks arguments against all of it.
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

// restoreNames gives the calls of a reply the names that their tools have off the wire.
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

// wireArgs wraps what is not an object. Anthropic takes nothing else, nor do servers that fill a chat template.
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
