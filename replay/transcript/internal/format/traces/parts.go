package traces

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
)

func isResultBlock(b eventlog.Block) bool { return b.Result != nil }

// structuredText is a value that is neither a string nor null, as JSON.
func structuredText(raw jsontext.Value) string {
	if kind := raw.Kind(); len(raw) == 0 || kind == '"' || kind == 'n' {
		return ""
	}
	return loose.Compact(raw)
}

func resultBlock(call loose.Scalar, blocks eventlog.Content, failed bool) eventlog.Content {
	outcome := clients.OutcomeIf(failed || clients.ReadsAsError(blocks.Text()))
	return eventlog.Content{{Result: &eventlog.ToolResult{Call: string(call), Outcome: outcome, Content: blocks}}}
}

func addCall(c *chatmsg.Content, id, tool loose.Scalar, args ...jsontext.Value) {
	if tool == "" {
		c.HasUnknown = true
		return
	}
	call := &eventlog.ToolCall{ProviderID: string(id), Tool: string(tool)}
	if slices.ContainsFunc(args, func(raw jsontext.Value) bool { return len(raw) > 0 && raw.Kind() != 'n' }) {
		call.Args = chatmsg.ArgumentsOf(args...)
	}
	c.Blocks = append(c.Blocks, eventlog.Block{Call: call})
}

func addReasoning(c *chatmsg.Content, text string) {
	if text != "" {
		c.Blocks = append(c.Blocks, eventlog.Block{Reasoning: &eventlog.Reasoning{Text: text}})
	}
}

// contentOf reads an attribute that holds either plain text or a list of parts as JSON. Text that only happens to be
// a JSON list stays text.
func contentOf(text string, inResult bool) (c chatmsg.Content) {
	var parts []jsontext.Value
	if strings.HasPrefix(text, "[") {
		parts, _ = jsonText[[]jsontext.Value](text)
	}
	for _, part := range parts {
		addSpanPart(&c, part)
	}
	hasCalls, hasResults := len(c.Blocks.Calls()) > 0, slices.ContainsFunc(c.Blocks, isResultBlock)
	areParts := !c.HasUnknown || hasCalls || hasResults
	if inResult {
		areParts = !c.HasUnknown && !hasCalls
	}
	if len(parts) > 0 && areParts {
		return c
	}
	return chatmsg.Content{Blocks: eventlog.Text(text)}
}

// spanPart is a part in the GenAI conventions, or one of Amazon Bedrock's, which have no type.
type spanPart struct {
	Type      loose.Scalar   `json:"type"`
	Content   jsontext.Value `json:"content"`
	ID        loose.Scalar   `json:"id"`
	Name      loose.Scalar   `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Response  jsontext.Value `json:"response"`
	Result    jsontext.Value `json:"result"` // Pydantic AI
	MediaType loose.Scalar   `json:"mime_type"`
	URI       loose.Scalar   `json:"uri"`
	FileID    loose.Scalar   `json:"file_id"`
	// A tool that the provider runs has these.
	ServerCall     jsontext.Value `json:"server_tool_call"`
	ServerResponse jsontext.Value `json:"server_tool_call_response"`

	Text      loose.Maybe[*string] `json:"text"`
	Reasoning *struct {
		Body struct {
			Text loose.Scalar `json:"text"`
		} `json:"reasoningText"`
	} `json:"reasoningContent"`
	ToolUse *struct {
		ID    loose.Scalar   `json:"toolUseId"`
		Name  loose.Scalar   `json:"name"`
		Input jsontext.Value `json:"input"`
	} `json:"toolUse"`
	ToolResult *struct {
		ID      loose.Scalar   `json:"toolUseId"`
		Status  loose.Scalar   `json:"status"`
		Content jsontext.Value `json:"content"`
	} `json:"toolResult"`
}

// addSpanPart adds one part. A part in OpenAI's or Anthropic's own form is left to package chatmsg.
func addSpanPart(c *chatmsg.Content, raw jsontext.Value) {
	var read loose.Maybe[spanPart]
	_ = read.UnmarshalJSON(raw) // It never fails.
	switch p := &read.Value; {
	case raw.Kind() != '{':
		c.Blocks, c.HasUnknown = append(c.Blocks, eventlog.Text(loose.Compact(raw))...), true
	case p.Type == "text" && p.Text.Value == nil:
		c.Blocks = append(c.Blocks, eventlog.Text(loose.TextOf(p.Content))...)
	case p.Type == "reasoning" || p.Type == "thinking" && len(p.Content) > 0:
		addReasoning(c, loose.TextOf(p.Content))
	case p.Reasoning != nil:
		addReasoning(c, string(p.Reasoning.Body.Text))
	case p.Type == "tool_call" || p.Type == "server_tool_call":
		addCall(c, p.ID, p.Name, p.Arguments, p.ServerCall)
	case p.Type == "tool_call_response" || p.Type == "server_tool_call_response":
		c.Blocks = append(c.Blocks, resultBlock(p.ID, responseOf(p.Response, p.Result, p.ServerResponse), false)...)
	case p.Type == "blob" || p.Type == "uri" || p.Type == "attachment" || p.Type == "file" && p.FileID != "":
		c.Blocks = append(c.Blocks, p.media()...)
	case p.Type == "" && p.Text.Value != nil:
		c.Blocks = append(c.Blocks, eventlog.Text(*p.Text.Value)...)
	case p.ToolUse != nil:
		addCall(c, p.ToolUse.ID, p.ToolUse.Name, p.ToolUse.Input)
	case p.ToolResult != nil:
		c.Blocks = append(c.Blocks, resultBlock(p.ToolResult.ID, responseOf(p.ToolResult.Content), p.ToolResult.Status == "error")...)
	case c.Read(raw, false) != nil:
		c.HasUnknown = true
	}
}

// responseOf reads the first of a result's fields that is there. It goes no deeper, since a result holds no calls.
func responseOf(fields ...jsontext.Value) eventlog.Content {
	for _, raw := range fields {
		var parts loose.Maybe[[]spanPart]
		_ = parts.UnmarshalJSON(raw) // It never fails.
		var texts eventlog.Content
		for _, p := range parts.Value {
			if p.Text.Value != nil && (p.Type == "" || p.Type == "text") {
				texts = append(texts, eventlog.Block{Text: *p.Text.Value})
			}
		}
		if len(texts) > 0 && len(texts) == len(parts.Value) {
			return eventlog.Text(texts.Text())
		} else if text := cmp.Or(loose.TextOf(raw), structuredText(raw)); text != "" {
			return eventlog.Text(text)
		}
	}
	return nil
}

// media converts a file. If the span has neither its bytes nor its address, as with our own attachments, a placeholder
// text stands for it.
func (p *spanPart) media() eventlog.Content {
	var file chatmsg.Part
	file.Source.Value = chatmsg.MediaSource{MediaType: string(p.MediaType), URL: string(p.URI), FileID: string(p.FileID)}
	kind := loose.TextOf(p.Content)
	if p.Type == "blob" {
		file.Source.Value.Data, kind = kind, string(p.MediaType)
	}
	if media, encoded := file.Media(); media != nil && chatmsg.DecodeInto(media, encoded) {
		return eventlog.Content{{Media: media}}
	}
	return eventlog.Text("[" + cmp.Or(kind, "media") + "]")
}
