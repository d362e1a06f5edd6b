package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
)

// openAISettings are the members that Chat and Responses share.
type openAISettings struct {
	common
	ToolChoice jsontext.Value `json:"tool_choice"`
}

// checkSettings checks the settings, given the request's limit on output (zero for none) and the names of its
// functions.
func (s openAISettings) checkSettings(limit int, functions []string) error {
	var word string
	var choice struct {
		Type     string   `json:"type"`
		Name     string   `json:"name"`
		Function function `json:"function"`
	}
	_, _ = json.Unmarshal(s.ToolChoice, &word), json.Unmarshal(s.ToolChoice, &choice) // it is at most one of the two
	switch most, name := pricing.MaxOutput(s.Model), cmp.Or(choice.Name, choice.Function.Name); {
	case most > 0 && limit > most:
		return fmt.Errorf("max_tokens is too large: %d. This model supports at most %d completion tokens", limit, most)
	case !slices.Contains([]string{"", "auto", "none", "required"}, word):
		return errors.New("tool_choice must be auto, none, required or an object")
	case choice.Type == "function" && !slices.Contains(functions, name):
		return missingTool(name)
	}
	return s.checkSampling(tuning.MaxTemperature)
}

type function struct {
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"parameters"`
}

// check checks a function. It accepts one that has no parameters at all, or an empty schema.
func (f function) check() error {
	if kind := f.Schema.Kind(); kind == 0 || kind == 'n' || string(f.Schema) == "{}" {
		f.Schema = jsontext.Value(`{"type":"object"}`)
	}
	return checkTool(f.Name, f.Schema)
}
