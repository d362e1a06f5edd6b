package responses

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// Dialect describes the histories that the API accepts.
var Dialect = history.Dialect{Provider: stateProvider, CallID: regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)}

// Request is the body of a request.
type Request struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include"`
	MaxTokens int      `json:"max_output_tokens,omitzero"`
	Reasoning struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	openai.Sampling
	ToolChoice   toolChoice  `json:"tool_choice,omitzero"`
	CacheKey     string      `json:"prompt_cache_key,omitzero"`
	Tools        []tool      `json:"tools,omitempty"`
	Instructions string      `json:"instructions,omitzero"`
	Input        []inputItem `json:"input"`
}

type tool struct {
	Type string `json:"type"`
	openai.Function
	// Strict is sent because it defaults to true, which makes every optional argument required.
	Strict bool `json:"strict"`
}

// toolChoice is encoded as a word, or as an object that names a tool.
type toolChoice eventlog.ToolChoice

func (c toolChoice) MarshalJSON() ([]byte, error) {
	if name := eventlog.ToolChoice(c).Tool(); name != "" {
		return wire.Encode(map[string]string{"type": "function", "name": name})
	}
	return wire.Encode(string(c))
}

// inputItem is an item of a request's input. It is sent without an id, because ids tie items together, and the API
// rejects an item whose partner has been left out.
type inputItem struct {
	Type    string        `json:"type,omitzero"`
	Role    eventlog.Role `json:"role,omitzero"`
	Phase   string        `json:"phase,omitzero"`
	Content inputContent  `json:"content,omitzero"`
	CallID  string        `json:"call_id,omitzero"`
	Name    string        `json:"name,omitzero"`
	Args    string        `json:"arguments,omitzero"`
	Output  inputContent  `json:"output,omitzero"`
	// Raw is set instead of all other fields, for reasoning and for kinds of item that we pass through unread.
	Raw jsontext.Value `json:",embed"`
}

// messageState is what is kept in the Opaque of text.
type messageState struct {
	Phase string `json:"phase"`
}

// NewRequest builds a request for a streamed reply.
func NewRequest(request history.Request, p openai.Params) (*Request, error) {
	s := p.Settings
	r := &Request{
		Model: p.Model, Stream: true, Include: []string{"reasoning.encrypted_content"},
		MaxTokens: s.MaxTokens, CacheKey: p.CacheKey(), Instructions: request.Prompt,
	}
	r.Reasoning.Effort = s.Effort
	r.Sampling, r.ToolChoice = openai.SamplingOf(s), toolChoice(request.ToolChoice(s.ToolChoice))
	for _, t := range request.Tools {
		r.Tools = append(r.Tools, tool{Type: "function", Function: openai.Function(t)})
	}
	for _, message := range request.Messages {
		switch message.Role {
		case eventlog.RoleAssistant:
			items, err := replyItems(message.Content)
			if err != nil {
				return nil, err
			}
			r.Input = append(r.Input, items...)
		case eventlog.RoleTool:
			for _, block := range message.Content {
				output := slices.Concat(eventlog.Text(openai.ResultText(block.Result)), openai.MediaOf(block.Result.Content))
				r.Input = append(r.Input, inputItem{Type: "function_call_output", CallID: block.Result.Call, Output: inputContent(output)})
			}
		default:
			r.Input = append(r.Input, inputItem{Type: "message", Role: eventlog.RoleUser, Content: inputContent(message.Content)})
		}
	}
	return r, nil
}

// replyItems translates a reply. Reasoning is sent together with the item that followed it, or not at all. Calls go
// last, because DeepSeek allows no message between a call and its output.
func replyItems(content eventlog.Content) ([]inputItem, error) {
	var reasoning, said, calls []inputItem
	for _, b := range content {
		group, next := &said, inputItem{}
		switch {
		case b.Reasoning != nil:
			if b.Opaque != nil {
				reasoning = append(reasoning, inputItem{Raw: jsontext.Value(b.Opaque.Data)})
			}
			continue
		case b.Call != nil:
			group, next = &calls, inputItem{Type: "function_call", CallID: b.Call.ID, Name: b.Call.Tool, Args: b.Call.Args}
		case b.Text != "":
			state, err := openai.DecodeState[messageState](b.Opaque)
			if err != nil {
				return nil, err
			}
			next = inputItem{Type: "message", Role: eventlog.RoleAssistant, Phase: state.Phase, Content: inputContent{b}}
		default:
			next.Raw = jsontext.Value(b.Opaque.Data)
		}
		*group = append(append(*group, reasoning...), next)
		reasoning = nil
	}
	return append(said, calls...), nil
}

// inputContent is encoded as a string unless it has media.
type inputContent eventlog.Content

type inputPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	ImageURL string `json:"image_url,omitzero"`
	Detail   string `json:"detail,omitzero"`
	FileName string `json:"filename,omitzero"`
	FileData string `json:"file_data,omitzero"`
	FileURL  string `json:"file_url,omitzero"`
}

func (c inputContent) MarshalJSON() ([]byte, error) {
	if len(openai.MediaOf(eventlog.Content(c))) == 0 {
		return wire.Encode(eventlog.Content(c).Text())
	}
	parts := make([]inputPart, len(c))
	for i, b := range c {
		switch {
		case b.Media == nil:
			parts[i] = inputPart{Type: "input_text", Text: b.Text}
		case b.Media.Type != history.PDF:
			parts[i] = inputPart{Type: "input_image", ImageURL: history.URL(b.Media), Detail: "auto"}
		case b.Media.URL == "":
			parts[i] = inputPart{Type: "input_file", FileName: openai.FileName(b.Media), FileData: history.URL(b.Media)}
		default:
			parts[i] = inputPart{Type: "input_file", FileURL: b.Media.URL}
		}
	}
	return wire.Encode(parts)
}
