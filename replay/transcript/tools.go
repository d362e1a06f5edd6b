package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/jsonfile"
)

// ParseTools reads an array of tools as OpenAI's or Anthropic's API takes it, alone or as the member tools of an object.
func ParseTools(data []byte) ([]eventlog.ToolDef, error) {
	defs, err := parseTools(data)
	return defs, eventlog.Invalid(err)
}

func parseTools(data []byte) ([]eventlog.ToolDef, error) {
	doc, err := jsonfile.Open(bytes.NewReader(data), len(data))
	if err != nil || len(doc.All()) != 1 || doc.Err != nil || len(doc.Warnings) > 0 && !doc.NotUTF8 {
		return nil, errNoTools
	}
	whole := doc.Values[0].Raw
	var request struct {
		Tools []chatmsg.ToolSpec `json:"tools"`
	}
	if json.Unmarshal(whole, &request.Tools) != nil && json.Unmarshal(whole, &request) != nil || len(request.Tools) == 0 {
		return nil, errNoTools
	}
	var defs []eventlog.ToolDef
	for i, spec := range request.Tools {
		def := spec.Def()
		switch {
		case def.Name == "":
			return nil, fmt.Errorf("tool %d has no name", i+1)
		case def.Schema == "" && spec.HasSchema():
			return nil, fmt.Errorf("the schema of %.80q is not an object", def.Name)
		case slices.ContainsFunc(defs, func(earlier eventlog.ToolDef) bool { return earlier.Name == def.Name }):
			return nil, fmt.Errorf("two tools are named %.80q", def.Name)
		}
		defs = append(defs, def)
	}
	return defs, nil
}

var errNoTools = errors.New("want a JSON array of tools, as OpenAI's or Anthropic's API takes it")
