package probe

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/overflow"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/runtime"
)

func (s *Server) fromOllama(ctx context.Context) limits {
	loaded := fetch[struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}](ctx, s.fetch, "api/ps", nil, lookupTimeout).Models
	found := limits{ollama: loaded != nil}
	for _, m := range loaded {
		if strings.EqualFold(m.Name, s.model) || strings.EqualFold(m.Name, s.model+":latest") {
			found.window = overflow.Plausible(m.Window)
		}
	}
	return found
}

// exceeds reports whether a request and its reply were too long for Ollama's window. Ollama drops whole messages, then
// truncates the last one, and drops more as the reply grows.
func exceeds(request runtime.Request, usage *eventlog.Usage, window int) bool {
	if window == 0 {
		return false
	}
	if usage != nil && (usage.Input >= int64(window) || usage.Total() > int64(window)) {
		return true
	}
	return len(request.Messages) > 1 && textTokens(request) > window
}

// renderTimeout is long because Ollama counts the request's tokens once for each message that it drops.
const renderTimeout = time.Minute

// renderRequest asks Ollama's own chat API for the prompt that it would make, without running the model.
type renderRequest struct {
	Model      string `json:"model"`
	RenderOnly bool   `json:"_debug_render_only"`
	Stream     bool   `json:"stream"`
	Options    struct {
		MaxTokens int `json:"num_predict"` // for a version that does run the model
	} `json:"options"`
	Tools    []ollamaTool    `json:"tools,omitempty"`
	Messages []ollamaMessage `json:"messages"`
}

type ollamaMessage struct {
	Role     eventlog.Role `json:"role"`
	Content  string        `json:"content"`
	Thinking string        `json:"thinking,omitzero"`
	Calls    []ollamaTool  `json:"tool_calls,omitempty"`
}

// ollamaTool is a tool's definition, or a call of it.
type ollamaTool struct {
	Type     string         `json:"type,omitzero"`
	Function ollamaFunction `json:"function"`
}

type ollamaFunction struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"parameters,omitzero"`
	Args        jsontext.Value `json:"arguments,omitzero"`
}

// dropsMessages asks Ollama whether it leaves the first message out of a request, and returns false if Ollama does not
// say. Neither an estimate nor the usage can always tell: a table of numbers may have three times the tokens that we
// estimate, and so fill the place of what was dropped.
func (s *Server) dropsMessages(ctx context.Context, request runtime.Request, window int) bool {
	if window == 0 || len(request.Messages) < 2 {
		return false
	}
	marker := rand.Text()[:10] // unique, and easy to find whatever a template does to the message's own text
	body, err := wire.Encode(renderRequestFor(s.model, request, marker))
	if err != nil || 2*len(body) < window { // A token has at least one byte, and the other half is left for the template.
		return false
	}
	prompt := fetch[struct {
		Debug struct {
			Prompt string `json:"rendered_template"`
		} `json:"_debug_info"`
	}](ctx, s.fetch, "api/chat", body, renderTimeout).Debug.Prompt
	return prompt != "" && !strings.Contains(prompt, marker)
}

// renderRequestFor translates the text of a request, leaves out its files, and adds a marker to its first message.
func renderRequestFor(model string, request runtime.Request, marker string) renderRequest {
	r := renderRequest{Model: model, RenderOnly: true}
	r.Options.MaxTokens = 1
	for _, t := range request.Tools {
		r.Tools = append(r.Tools, ollamaTool{"function", ollamaFunction{Name: t.Name, Description: t.Description, Schema: object(t.Schema)}})
	}
	if request.Prompt != "" {
		r.Messages = append(r.Messages, ollamaMessage{Role: eventlog.RoleSystem, Content: request.Prompt})
	}
	first := len(r.Messages)
	for _, m := range request.Messages {
		r.Messages = append(r.Messages, ollamaMessages(m)...)
	}
	r.Messages[first].Content += marker
	return r
}

// ollamaMessages returns at least one message.
func ollamaMessages(m eventlog.Message) (results []ollamaMessage) {
	message := ollamaMessage{Role: eventlog.RoleUser, Content: m.Content.Text()}
	if m.Role == eventlog.RoleAssistant {
		message.Role = m.Role
	}
	for _, b := range m.Content {
		switch {
		case b.Result != nil:
			results = append(results, ollamaMessage{Role: eventlog.RoleTool, Content: b.Result.Content.Text()})
		case b.Call != nil:
			message.Calls = append(message.Calls, ollamaTool{Function: ollamaFunction{Name: b.Call.Tool, Args: object(b.Call.Args)}})
		case b.Reasoning != nil:
			message.Thinking += b.Reasoning.Text
		}
	}
	if len(results) > 0 {
		return results
	}
	return []ollamaMessage{message}
}

// object returns text if that is a JSON object, and otherwise an empty object.
func object(text string) jsontext.Value {
	if value := jsontext.Value(text); value.Kind() == '{' && wire.IsJSON(text) {
		return value
	}
	return jsontext.Value("{}")
}
