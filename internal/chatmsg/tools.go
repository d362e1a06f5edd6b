package chatmsg

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/loose"
)

// ToolSpec is a tool's definition in OpenAI's chat form, which nests a function or a custom tool, or in any form that
// has those fields itself.
type ToolSpec struct {
	Type        loose.Scalar   `json:"type"`
	Function    *ToolSpec      `json:"function"`
	Custom      *ToolSpec      `json:"custom"`
	Name        loose.Scalar   `json:"name"`
	Description loose.Scalar   `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	InputSchema jsontext.Value `json:"input_schema"`

	// tau2-bench
	Doc    loose.Scalar   `json:"doc"`
	Params jsontext.Value `json:"params"`
}

// ToolDefs reads a list of tools, or the string that data sets keep one in.
// A provider's built-in tool has no name, and is left out.
type ToolDefs []eventlog.ToolDef

func (defs *ToolDefs) UnmarshalJSON(raw []byte) error {
	var specs loose.Maybe[[]loose.Maybe[ToolSpec]]
	err := specs.UnmarshalJSON([]byte(ArgumentsOf(raw)))
	for _, spec := range specs.Value {
		if def := spec.Value.Def(); def.Name != "" {
			*defs = append(*defs, def)
		}
	}
	return err
}

// Def converts the definition. A schema that is not an object is left out.
func (spec *ToolSpec) Def() eventlog.ToolDef {
	t := cmp.Or(spec.Function, spec.Custom, spec)
	def := eventlog.ToolDef{Name: string(t.Name), Description: string(cmp.Or(t.Description, t.Doc))}
	for _, schema := range []jsontext.Value{t.Params, t.InputSchema, t.Parameters} {
		if schema.Kind() == '{' {
			def.Schema = loose.Compact(schema)
		}
	}
	if spec.Type == "custom" && def.Schema == "" {
		def.Schema = freeTextSchema
	}
	return def
}

const freeTextSchema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`

// FreeText wraps the input of a tool that takes plain text in a JSON object, since a policy holds any call whose
// arguments are not an object.
func FreeText(input string) string {
	text, _ := json.Marshal(map[string]string{"input": input}, loose.Lenient) // it is plain data
	return string(text)
}

// HasSchema reports whether the definition gives a schema, valid or not.
func (spec *ToolSpec) HasSchema() bool {
	t := cmp.Or(spec.Function, spec.Custom, spec)
	return slices.ContainsFunc([]jsontext.Value{t.Parameters, t.InputSchema}, func(schema jsontext.Value) bool {
		return len(schema) > 0 && schema.Kind() != 'n'
	})
}
