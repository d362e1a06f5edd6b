package runtime

import (
	"slices"
	"strings"
)

// Instructions adds a text to the prompt of any agent that has the tool. A text that several tools share is added once.
func Instructions(text string) ToolOption {
	return toolOption(func(t *Tool) { t.instructions = strings.TrimSpace(text) })
}

// Instructions returns what the agent's tools add to its prompt.
func (a *Agent) Instructions() string {
	var texts []string
	for _, tool := range a.Tools {
		if tool.instructions != "" && !slices.Contains(texts, tool.instructions) {
			texts = append(texts, tool.instructions)
		}
	}
	return strings.Join(texts, "\n\n")
}
