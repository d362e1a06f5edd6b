package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// function describes a tool.
type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"parameters,omitzero"`
}

// resultText is the text of a result. Neither API has a flag for failure, so the text must say it.
func resultText(result *eventlog.ToolResult) string {
	text := result.Content.Text()
	if result.Outcome != eventlog.OutcomeOK && !strings.HasPrefix(text, "Error") {
		return "Error: " + text
	}
	return text
}

func mediaOf(content eventlog.Content) eventlog.Content {
	return slices.DeleteFunc(slices.Clone(content), func(b eventlog.Block) bool { return b.Media == nil })
}

// fileName is required beside a file's bytes.
func fileName(m *eventlog.Media) string { return cmp.Or(m.Name, "document.pdf") }
