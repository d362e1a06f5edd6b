package transcript

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/codemode"
)

// toolSpec is OpenAI chat's, which nests a function or a custom tool, or any other's, which is one.
type toolSpec struct {
	Type        scalar         `json:"type"`
	Function    *toolSpec      `json:"function"`
	Custom      *toolSpec      `json:"custom"`
	Name        scalar         `json:"name"`
	Description scalar         `json:"description"`
	Parameters  jsontext.Value `json:"parameters"`
	InputSchema jsontext.Value `json:"input_schema"`

	// tau2-bench
	Doc    scalar         `json:"doc"`
	Params jsontext.Value `json:"params"`
}

// toolDefs reads a list of tools, or the string that data sets keep one in.
// A provider's built-in tool has no name, and is left out.
type toolDefs []eventlog.ToolDef

func (defs *toolDefs) UnmarshalJSON(raw []byte) error {
	var specs maybe[[]maybe[toolSpec]]
	err := specs.UnmarshalJSON([]byte(argumentsOf(raw)))
	for _, spec := range specs.value {
		if def := spec.value.def(); def.Name != "" {
			*defs = append(*defs, def)
		}
	}
	return err
}

func (spec *toolSpec) def() eventlog.ToolDef {
	t := cmp.Or(spec.Function, spec.Custom, spec)
	def := eventlog.ToolDef{Name: string(t.Name), Description: string(cmp.Or(t.Description, t.Doc))}
	for _, schema := range []jsontext.Value{t.Params, t.InputSchema, t.Parameters} {
		if schema.Kind() == '{' {
			def.Schema = compact(schema)
		}
	}
	if spec.Type == "custom" && def.Schema == "" {
		def.Schema = freeTextSchema
	}
	return def
}

const freeTextSchema = `{"type":"object","properties":{"input":{"type":"string"}},"required":["input"]}`

// freeText makes an object of the input of a tool that takes text, since a policy holds a call whose arguments are no object.
func freeText(input string) string {
	text, _ := json.Marshal(map[string]string{"input": input}, lenient) // it is plain data
	return string(text)
}

// hidesCalls reports whether a call runs a script that may make calls which a policy cannot read in it.
func hidesCalls(call *eventlog.ToolCall) bool {
	script, _ := codemode.Read(call.Tool, call.Args)
	return script.Hidden
}
