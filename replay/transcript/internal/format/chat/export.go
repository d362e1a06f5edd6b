package chat

import (
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
	"github.com/agentlog/agentlog/replay/transcript/internal/export"
)

type chatExport struct {
	Model    string           `json:"model,omitzero"`
	Messages []chatMessage    `json:"messages"`
	Tools    []export.Tool    `json:"tools,omitempty"`
	Agentlog convo.Provenance `json:"agentlog"`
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

// Export writes a session on one line, as an object with messages and tools in the form of Chat Completions.
// It has the whole conversation, with only the replies that were committed. A damaged session writes nothing.
func Export(w io.Writer, session string, records iter.Seq2[eventlog.Record, error]) error {
	d, err := export.Read(session, records)
	if err != nil {
		return err
	}
	start := d.State.Started()
	chat := chatExport{Model: start.Model, Tools: export.Tools(d.Tools), Agentlog: d.Provenance()}
	for _, e := range d.Entries {
		if e.Compacted == nil {
			chat.Messages = append(chat.Messages, chatMessages(&e)...)
		}
	}
	if start.Prompt != "" || len(chat.Messages) == 0 {
		chat.Messages = slices.Insert(chat.Messages, 0, chatMessage{Role: eventlog.RoleSystem, Content: chatContent(eventlog.Text(start.Prompt))})
	}
	return export.WriteLine(w, chat)
}

func chatMessages(e *export.Entry) []chatMessage {
	messages := []chatMessage{{
		Role: e.Role, Content: chatContent(e.Content), Reasoning: export.ReasoningOf(e.Content),
		Injected: e.Injected, Aside: e.Aside,
	}}
	for _, c := range e.Calls {
		call := chatCall{ID: c.ID, Type: "function"}
		call.Function.Name, call.Function.Arguments = c.Tool, c.Args
		messages[0].Calls = append(messages[0].Calls, call)
		if c.Outcome == "" {
			continue
		}
		result := chatMessage{Role: eventlog.RoleTool, Content: chatContent(c.Result), ToolCallID: c.ID}
		if c.Outcome != clients.OutcomeIf(clients.ReadsAsError(c.Result.Text())) {
			result.Outcome = c.Outcome
		}
		messages = append(messages, result)
	}
	return messages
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
	return export.EncodeContent(enc, eventlog.Content(c), func(b eventlog.Block) (p chatPart) {
		switch m := b.Media; {
		case m == nil:
			p.Type, p.Text = "text", b.Text
		case strings.HasPrefix(m.Type, "image/") || m.Type == "" && m.Name == "":
			p.Type, p.Image.URL = "image_url", export.MediaURL(m)
		default:
			p.Type, p.File.Name, p.File.Data = "file", m.Name, export.MediaURL(m)
		}
		return p
	})
}
