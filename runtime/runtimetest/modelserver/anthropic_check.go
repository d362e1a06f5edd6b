package modelserver

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/pricing"
)

const maxBreakpoints = 4

var (
	anthropicID  = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	serverResult = regexp.MustCompile(`^\w+_tool_result$`)
	mediaTypes   = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

	// uncheckedBlocks lists the types of block for which only the place is checked: a message of that role, or a tool's result.
	uncheckedBlocks = map[string][]string{
		"user":      {"search_result", "container_upload"},
		"assistant": {"compaction", "fallback", "mcp_tool_listing", "container_upload"},
		"system":    {"tool_addition", "tool_removal"},
		"result":    {"search_result", "tool_reference", "browser_state"},
	}
)

type anthropicRequest struct {
	common
	MaxTokens *int     `json:"max_tokens"`
	TopK      *float64 `json:"top_k"`
	Thinking  struct {
		Type   string `json:"type"`
		Budget int    `json:"budget_tokens"`
	} `json:"thinking"`
	Output struct {
		Effort string `json:"effort"`
	} `json:"output_config"`
	ToolChoice struct {
		Type string `json:"type"`
		Name string `json:"name"`
	} `json:"tool_choice"`
	Tools    []anthropicTool `json:"tools"`
	System   blocks          `json:"system"`
	Messages []struct {
		Role    string `json:"role"`
		Content blocks `json:"content"`
	} `json:"messages"`
}

type anthropicTool struct {
	Type        string         `json:"type"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Schema      jsontext.Value `json:"input_schema"`
	Cache       *struct{}      `json:"cache_control"`
}

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text"`
	Thinking  string         `json:"thinking"`
	Signature string         `json:"signature"`
	Data      string         `json:"data"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Input     jsontext.Value `json:"input"`
	ToolUseID string         `json:"tool_use_id"`
	IsError   bool           `json:"is_error"`
	Content   jsontext.Value `json:"content"`
	Source    jsontext.Value `json:"source"`
	Cache     *struct{}      `json:"cache_control"`
}

// blocks may be written as a string, which stands for one block of text.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]block)(b))
	}
	var text string
	err := json.Unmarshal(data, &text)
	if text != "" {
		*b = blocks{{Type: "text", Text: text}}
	}
	return err
}

func (b block) isThinking() bool { return b.Type == "thinking" || b.Type == "redacted_thinking" }

// anthropic checks a request, and then writes its reply. It follows both block by block, to know what a signature
// covers.
type anthropic struct {
	pauses      *sync.Map
	from        origin
	betas       string           // the request's anthropic-beta headers
	sent        []jsontext.Value // the reply's blocks so far
	setup       string           // a digest of the prompt and the tools
	history     string           // a digest of the blocks so far, without thinking
	thought     string           // the latest signature
	calls       callTracker
	serverCalls callTracker
	breakpoints int
}

// sign returns a signature that binds thinking to everything before it. The signature's second part identifies the
// previous thinking, because a client may drop the oldest thinking but may not leave a gap.
func (a *anthropic) sign(thinking string) string {
	return "sig." + digest(a.setup, a.history, thinking) + "." + digest(a.thought)
}

func (a *anthropic) follow(role string, b block) {
	if b.isThinking() {
		a.thought = b.Signature + b.Data
	} else if text := strings.TrimSpace(b.Text); b.Type != "text" || text != "" {
		input, content, source := b.Input.Clone(), b.Content.Clone(), b.Source.Clone()
		_, _, _ = input.Canonicalize(), content.Canonicalize(), source.Canonicalize() // what is absent or invalid stays as it is
		a.history = digest(a.history, role, b.Type, text, b.Name, string(input), string(content), string(source), fmt.Sprint(b.IsError))
	}
}

func (a *anthropic) paused() bool {
	_, paused := a.pauses.Load(a.history)
	return paused
}

func (a *anthropic) check(body []byte) (replies int, err error) {
	var r anthropicRequest
	if err := decode(body, anthropicShape, &r); err != nil {
		return 0, err
	}
	if err := cmp.Or(r.check(len(r.Messages)), r.checkSettings(a.betas), a.checkSetup(r)); err != nil {
		return 0, err
	}
	var role string
	var last block
	thinks := true // the turn under way began with thinking, or has not begun
	opens := true  // the next reply begins a turn
	for i, m := range r.Messages {
		if err := a.checkMessage(i, m.Role, m.Content); err != nil {
			return replies, fmt.Errorf("messages.%d: %w", i, err)
		}
		for j, b := range m.Content {
			if m.Role == "assistant" && (role != m.Role || !last.isThinking() && a.paused()) {
				replies++
			}
			if err := a.checkBlock(m.Role, b); err != nil {
				return replies, fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
			a.follow(m.Role, b)
			role, last = m.Role, b
		}
		if m.Role == "assistant" && opens {
			thinks, opens = m.Content[0].isThinking(), false
		} else if m.Role == "user" && m.Content[0].Type != "tool_result" {
			thinks, opens = true, true
		}
	}
	claude := pricing.ClaudeOf(r.Model)
	takesPrefill := claude != nil && !claude.Adaptive
	switch {
	case role == "assistant" && !a.paused() && !takesPrefill:
		return replies, errors.New("this model does not support assistant message prefill")
	case role == "assistant" && strings.TrimRight(last.Text, " \t\r\n") != last.Text:
		return replies, errors.New("final assistant content cannot end with trailing whitespace")
	case r.Thinking.Type == "enabled" && !thinks:
		return replies, errors.New("with a thinking budget, the turn under way must start with a thinking block")
	case a.breakpoints > maxBreakpoints:
		return replies, fmt.Errorf("at most %d blocks may have cache_control", maxBreakpoints)
	}
	return replies, a.calls.checkAllAnswered()
}

func (a *anthropic) checkSetup(r anthropicRequest) error {
	for _, t := range r.Tools {
		if err := checkTool(t.Name, t.Schema); err != nil && cmp.Or(t.Type, "custom") == "custom" { // the provider's own tools have no schema
			return err
		}
		a.setup = digest(a.setup, t.Name, t.Description, string(t.Schema))
		a.countBreakpoint(t.Cache)
	}
	for _, b := range r.System {
		if err := a.checkBlock("system", b); err != nil {
			return fmt.Errorf("system: %w", err)
		}
		a.setup = digest(a.setup, b.Text)
	}
	return nil
}

func (a *anthropic) countBreakpoint(cache *struct{}) {
	if cache != nil {
		a.breakpoints++
	}
}

func (a *anthropic) checkMessage(i int, role string, content []block) error {
	switch {
	case role == "system" && i > 0:
		return nil
	case role != "user" && (role != "assistant" || i == 0):
		return fmt.Errorf("the role %q is not allowed here", role)
	case len(content) == 0:
		return errors.New("content must not be empty")
	case content[len(content)-1].isThinking():
		return errors.New("the final block of a message cannot be thinking")
	case role == "assistant":
		return a.calls.checkAllAnswered()
	}
	results := 0
	for results < len(content) && content[results].Type == "tool_result" {
		results++
	}
	if results < len(a.calls.open) {
		return a.calls.checkAllAnswered()
	}
	if results < len(content) {
		return a.serverCalls.checkAllAnswered()
	}
	return nil
}

func (a *anthropic) checkBlock(role string, b block) error {
	a.countBreakpoint(b.Cache)
	switch {
	case b.Type == "text":
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		return nil
	case (role == "user" || role == "result") && (b.Type == "image" || b.Type == "document"):
		return checkSource(b.Source)
	case slices.Contains(uncheckedBlocks[role], b.Type):
		return nil
	case role == "user" && b.Type == "tool_result":
		return cmp.Or(a.calls.result(b.ToolUseID), a.checkResult(b))
	case role != "assistant":
	case b.Type == "tool_use":
		return a.calls.call(b.ID, anthropicID, b.Name, string(b.Input))
	case b.isThinking():
		return a.checkSignature(b)
	case b.Type == "server_tool_use", b.Type == "mcp_tool_use":
		return a.serverCalls.call(b.ID, anthropicID, b.Name, string(b.Input))
	case serverResult.MatchString(b.Type):
		return a.serverCalls.result(b.ToolUseID)
	}
	return fmt.Errorf("a block of type %q is not allowed here", b.Type)
}

func checkSource(text jsontext.Value) error {
	var source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      string `json:"data"`
		URL       string `json:"url"`
	}
	if err := json.Unmarshal(text, &source); err != nil {
		return fmt.Errorf("media must have a source: %w", err)
	}
	if source.URL != "" || slices.Contains([]string{"text", "content", "file"}, source.Type) {
		return nil
	}
	if data, err := base64.StdEncoding.DecodeString(source.Data); err != nil || len(data) == 0 || !slices.Contains(mediaTypes, source.MediaType) {
		return fmt.Errorf("media must have a URL, or data of one of the types %s", mediaTypes)
	}
	return nil
}

func (a *anthropic) checkResult(result block) error {
	var content []block
	if result.Content.Kind() == '[' {
		if err := json.Unmarshal(result.Content, &content); err != nil {
			return err
		}
	}
	if result.IsError && len(content) == 0 && len(result.Content) <= len(`""`) {
		return errors.New("content cannot be empty if is_error is true")
	}
	for _, b := range content {
		if err := a.checkBlock("result", b); err != nil {
			return err
		}
	}
	return nil
}

func (a *anthropic) checkSignature(b block) error {
	got, want := b.Signature+b.Data, a.sign(b.Thinking)
	if got == want || realSignature.MatchString(got) || a.thought == "" && strings.HasPrefix(got, strings.TrimSuffix(want, digest(""))) {
		return nil
	}
	return errors.New("invalid signature in thinking block: it was not issued here, or what came before it has changed")
}
