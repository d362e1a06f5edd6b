package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// Function describes a tool.
type Function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"parameters,omitzero"`
}

// ResultText returns the text of a tool result. Neither API has a flag for failure, so the text says when a call
// failed.
func ResultText(result *eventlog.ToolResult) string {
	text := result.Content.Text()
	if result.Outcome != eventlog.OutcomeOK && !strings.HasPrefix(text, "Error") {
		return "Error: " + text
	}
	return text
}

// MediaOf returns the blocks of content that are media.
func MediaOf(content eventlog.Content) eventlog.Content {
	return slices.DeleteFunc(slices.Clone(content), func(b eventlog.Block) bool { return b.Media == nil })
}

// FileName returns the name to send with a PDF's bytes. Both APIs require one.
func FileName(m *eventlog.Media) string { return cmp.Or(m.Name, "document.pdf") }
