package transcript

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// ParseTools reads an array of tools as OpenAI's or Anthropic's API takes it, alone or as the member tools of an object.
func ParseTools(data []byte) ([]eventlog.ToolDef, error) {
	defs, err := parseTools(data)
	return defs, eventlog.Invalid(err)
}

func parseTools(data []byte) ([]eventlog.ToolDef, error) {
	var doc document
	if doc.open(bytes.NewReader(data), len(data)) != nil || len(doc.all()) != 1 || doc.err != nil || len(doc.warnings) > 0 && !doc.notUTF8 {
		return nil, errNoTools
	}
	whole := doc.values[0].raw
	var request struct {
		Tools []toolSpec `json:"tools"`
	}
	if json.Unmarshal(whole, &request.Tools) != nil && json.Unmarshal(whole, &request) != nil || len(request.Tools) == 0 {
		return nil, errNoTools
	}
	var defs []eventlog.ToolDef
	for i, spec := range request.Tools {
		def := spec.def()
		switch {
		case def.Name == "":
			return nil, fmt.Errorf("tool %d has no name", i+1)
		case def.Schema == "" && spec.hasSchema():
			return nil, fmt.Errorf("the schema of %.80q is not an object", def.Name)
		case slices.ContainsFunc(defs, func(earlier eventlog.ToolDef) bool { return earlier.Name == def.Name }):
			return nil, fmt.Errorf("two tools are named %.80q", def.Name)
		}
		defs = append(defs, def)
	}
	return defs, nil
}

var errNoTools = errors.New("want a JSON array of tools, as OpenAI's or Anthropic's API takes it")

func (spec *toolSpec) hasSchema() bool {
	t := cmp.Or(spec.Function, spec.Custom, spec)
	return slices.ContainsFunc([]jsontext.Value{t.Parameters, t.InputSchema}, func(schema jsontext.Value) bool { return len(schema) > 0 && schema.Kind() != 'n' })
}
