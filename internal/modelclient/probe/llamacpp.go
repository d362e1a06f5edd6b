package probe

import (
	"context"
	"errors"
)

var errNoTools = errors.New("the model's chat template does not support tools, so llama.cpp left them out; " +
	"serve a model that has tools, or a template with --chat-template-file, or give the agent none (tools: [] in an agent file)")

// lacksTools asks llama.cpp whether its chat template has no support for tools, and returns false if the server does
// not say. With such a template llama.cpp drops the tools, and every call in the history, and answers as if nothing
// were wrong.
func (s *Server) lacksTools(ctx context.Context) bool {
	props := fetch[struct {
		Supports map[string]any `json:"chat_template_caps"`
		// ForTools is a second template, which some models have for requests with tools.
		ForTools string `json:"chat_template_tool_use"`
	}](ctx, s.fetch, "props", nil, lookupTimeout)
	return props.Supports["supports_tools"] == false && props.Supports["supports_tool_calls"] == false && props.ForTools == ""
}
