package anthropic

import (
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/history"
)

// block is a content block of a request.
type block struct {
	Type      string         `json:"type,omitzero"`
	Text      string         `json:"text,omitzero"`
	Citations jsontext.Value `json:"citations,omitzero"`
	Thinking  *string        `json:"thinking,omitzero"`
	Signature string         `json:"signature,omitzero"`
	Data      string         `json:"data,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	ToolUseID string         `json:"tool_use_id,omitzero"`
	IsError   bool           `json:"is_error,omitzero"`
	Content   []block        `json:"content,omitzero"`
	Source    *source        `json:"source,omitzero"`
	Cache     jsontext.Value `json:"cache_control,omitzero"`
	// Raw is set instead of all other fields, for a kind of block that we pass through unread.
	Raw jsontext.Value `json:",embed"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitzero"`
	Data      []byte `json:"data,omitzero"`
	URL       string `json:"url,omitzero"`
}

func (b block) isThinking() bool { return b.Type == "thinking" || b.Type == "redacted_thinking" }

// plainBlocks translates text, media and tool results.
func plainBlocks(content eventlog.Content) (blocks []block) {
	for _, b := range content {
		switch {
		case b.Result != nil:
			failed := b.Result.Outcome != eventlog.OutcomeOK
			blocks = append(blocks, block{Type: "tool_result", ToolUseID: b.Result.Call, IsError: failed, Content: plainBlocks(b.Result.Content)})
		case b.Media != nil:
			blocks = append(blocks, mediaBlock(b.Media))
		default:
			blocks = append(blocks, block{Type: "text", Text: b.Text})
		}
	}
	return blocks
}

func mediaBlock(m *eventlog.Media) block {
	b := block{Type: "image", Source: &source{Type: "base64", MediaType: m.Type, Data: m.Data}}
	if m.URL != "" {
		b.Source = &source{Type: "url", URL: m.URL}
	}
	if m.Type == history.PDF {
		b.Type = "document"
	}
	return b
}

// replyBlocks translates an assistant's message. A signature covers all that came before it, so once a block has been
// left out, the thinking in the rest of that message must go too. Later replies were made without either, so their
// signatures stay valid.
func replyBlocks(m history.Message, abandoned map[string]bool) (blocks []block) {
	intact := !m.Stale
	for _, b := range m.Content {
		switch {
		case b.Reasoning != nil:
			intact = intact && b.Opaque != nil
			if intact {
				blocks = append(blocks, thinkingBlock(b))
			}
		case b.Call != nil:
			blocks = append(blocks, block{Type: "tool_use", ID: b.Call.ID, Name: b.Call.Tool, Input: jsontext.Value(b.Call.Args)})
		case b.Text != "":
			text := block{Type: "text", Text: b.Text}
			if b.Opaque != nil {
				text.Citations = jsontext.Value(b.Opaque.Data)
			}
			blocks = append(blocks, text)
		case abandoned[idsOf(b).ID]:
			intact = false
		default:
			blocks = append(blocks, block{Raw: jsontext.Value(b.Opaque.Data)})
		}
	}
	for len(blocks) > 0 && blocks[len(blocks)-1].isThinking() { // a message may not end in thinking
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}

func thinkingBlock(b eventlog.Block) block {
	if b.Reasoning.Redacted {
		return block{Type: "redacted_thinking", Data: b.Opaque.Data}
	}
	return block{Type: "thinking", Thinking: &b.Reasoning.Text, Signature: b.Opaque.Data}
}

// blockIDs are the fields that tie the call of a server tool to its result.
type blockIDs struct {
	Type      string `json:"type"`
	ID        string `json:"id"`
	ToolUseID string `json:"tool_use_id"`
}

func idsOf(b eventlog.Block) blockIDs {
	if b.Opaque == nil || b.Reasoning != nil || b.Call != nil || b.Text != "" {
		return blockIDs{}
	}
	found, _ := wire.Decode[blockIDs]([]byte(b.Opaque.Data)) // what is not JSON is reported when the request is encoded
	return found
}

// abandonedCalls finds the calls of server tools that were still paused when the user spoke. The API rejects those.
func abandonedCalls(messages []history.Message) map[string]bool {
	abandoned, waiting := map[string]bool{}, map[string]bool{}
	for _, m := range messages {
		if m.Role == eventlog.RoleUser {
			maps.Copy(abandoned, waiting)
			clear(waiting)
		}
		for _, b := range m.Content {
			found := idsOf(b)
			if strings.HasSuffix(found.Type, "tool_use") {
				waiting[found.ID] = true
			}
			delete(waiting, found.ToolUseID)
		}
	}
	return abandoned
}
