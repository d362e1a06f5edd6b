package transcript

import (
	"cmp"
	"encoding/base64"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

type chatExport struct {
	Model    string        `json:"model,omitzero"`
	Messages []chatMessage `json:"messages"`
	Tools    []chatTool    `json:"tools,omitempty"`
	Agentlog provenance    `json:"agentlog"`
}

type chatMessage struct {
	Role       eventlog.Role `json:"role"`
	Content    chatContent   `json:"content"`
	Calls      []chatCall    `json:"tool_calls,omitempty"`
	ToolCallID string        `json:"tool_call_id,omitzero"`

	// These are not OpenAI's, and are written only where something would be lost without them.
	Reasoning string           `json:"reasoning_content,omitzero"`
	Injected  bool             `json:"injected,omitzero"`
	Aside     bool             `json:"aside,omitzero"`
	Outcome   eventlog.Outcome `json:"outcome,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type chatTool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters,omitzero"`
	} `json:"function"`
}

// ExportOpenAIChat writes a session on one line, as an object with messages and tools in the form of Chat Completions.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func ExportOpenAIChat(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	d, err := dialogueOf(session, records)
	if err != nil {
		return err
	}
	start := d.state.Started()
	chat := chatExport{Model: start.Model, Tools: chatTools(d.tools), Agentlog: d.provenance()}
	for _, e := range d.entries {
		if e.compacted == nil {
			chat.Messages = append(chat.Messages, e.chatMessages()...)
		}
	}
	if start.Prompt != "" || len(chat.Messages) == 0 {
		chat.Messages = slices.Insert(chat.Messages, 0, chatMessage{Role: eventlog.RoleSystem, Content: chatContent(eventlog.Text(start.Prompt))})
	}
	return writeLine(w, chat)
}

func writeLine[T any](w io.Writer, document T) error {
	line, err := json.Marshal(document, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

func (e *entry) chatMessages() []chatMessage {
	messages := []chatMessage{{Role: e.role, Content: chatContent(e.content), Reasoning: reasoningOf(e.content), Injected: e.injected, Aside: e.aside}}
	for _, c := range e.calls {
		call := chatCall{ID: c.ID, Type: "function"}
		call.Function.Name, call.Function.Arguments = c.Tool, c.Args
		messages[0].Calls = append(messages[0].Calls, call)
		if c.outcome == "" {
			continue
		}
		result := chatMessage{Role: eventlog.RoleTool, Content: chatContent(c.result), ToolCallID: c.ID}
		if c.outcome != outcomeIf(readsAsError(c.result.Text())) {
			result.Outcome = c.outcome
		}
		messages = append(messages, result)
	}
	return messages
}

func chatTools(defs []eventlog.ToolDef) (tools []chatTool) {
	for _, def := range defs {
		tool := chatTool{Type: "function"}
		tool.Function.Name, tool.Function.Description = def.Name, def.Description
		if isObject(def.Schema) {
			tool.Function.Parameters = jsontext.Value(def.Schema)
		}
		tools = append(tools, tool)
	}
	return tools
}

func isObject(text string) bool {
	v := jsontext.Value(text)
	return v.Kind() == '{' && v.IsValid()
}

type chatContent eventlog.Content

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename,omitzero"`
		Data string `json:"file_data,omitzero"`
	} `json:"file,omitzero"`
}

func (c chatContent) MarshalJSONTo(enc *jsontext.Encoder) error {
	return encodeContent(enc, eventlog.Content(c), func(b eventlog.Block) (p chatPart) {
		switch m := b.Media; {
		case m == nil:
			p.Type, p.Text = "text", b.Text
		case strings.HasPrefix(m.Type, "image/") || m.Type == "" && m.Name == "":
			p.Type, p.Image.URL = "image_url", urlOf(m)
		default:
			p.Type, p.File.Name, p.File.Data = "file", m.Name, urlOf(m)
		}
		return p
	})
}

// encodeContent writes a string, or if there are media, a list of parts.
func encodeContent[Part any](enc *jsontext.Encoder, content eventlog.Content, partOf func(eventlog.Block) Part) error {
	if !slices.ContainsFunc(content, func(b eventlog.Block) bool { return b.Media != nil }) {
		return enc.WriteToken(jsontext.String(content.Text()))
	}
	var parts []Part
	for _, b := range content {
		if b.Text != "" || b.Media != nil {
			parts = append(parts, partOf(b))
		}
	}
	return json.MarshalEncode(enc, parts)
}

func urlOf(m *eventlog.Media) string {
	return cmp.Or(m.URL, "data:"+m.Type+";base64,"+base64.StdEncoding.EncodeToString(m.Data))
}
