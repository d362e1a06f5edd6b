package openai

import (
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const responsesProvider = "openai-responses"

var responsesAPI = api{
	path:    "responses",
	dialect: history.Dialect{Provider: responsesProvider, CallID: regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)},
	encode:  encodeResponses,
	assembler: func(m *Model, emit wire.Emitter, maxTokens int) wire.Assembler {
		a := &responsesAssembler{emit: emit, drafts: map[int]*itemDraft{}}
		if !m.isOpenAI() && !m.isAzure() {
			a.cutAt = int64(maxTokens)
		}
		return a
	},
}

type responsesBody struct {
	Model     string   `json:"model"`
	Stream    bool     `json:"stream"`
	Store     bool     `json:"store"`
	Include   []string `json:"include"`
	MaxTokens int      `json:"max_output_tokens,omitzero"`
	Reasoning struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
	sampling
	ToolChoice   responsesChoice `json:"tool_choice,omitzero"`
	CacheKey     string          `json:"prompt_cache_key,omitzero"`
	Tools        []responsesTool `json:"tools,omitempty"`
	Instructions string          `json:"instructions,omitzero"`
	Input        []inputItem     `json:"input"`
}

type responsesTool struct {
	Type string `json:"type"`
	function
	// Strict is sent because it defaults to true, which makes every optional argument required.
	Strict bool `json:"strict"`
}

// responsesChoice is a word, or an object that names a tool.
type responsesChoice eventlog.ToolChoice

func (c responsesChoice) MarshalJSON() ([]byte, error) {
	if name := eventlog.ToolChoice(c).Tool(); name != "" {
		return wire.Encode(map[string]string{"type": "function", "name": name})
	}
	return wire.Encode(string(c))
}

// inputItem has no id. Ids tie items to one another, so that the loss of one would spoil its neighbours.
type inputItem struct {
	Type    string        `json:"type,omitzero"`
	Role    eventlog.Role `json:"role,omitzero"`
	Phase   string        `json:"phase,omitzero"`
	Content inputContent  `json:"content,omitzero"`
	CallID  string        `json:"call_id,omitzero"`
	Name    string        `json:"name,omitzero"`
	Args    string        `json:"arguments,omitzero"`
	Output  inputContent  `json:"output,omitzero"`
	// Whole stands in for all the rest, in reasoning and in items that only the provider understands.
	Whole jsontext.Value `json:",embed"`
}

// messageState is the Opaque of text.
type messageState struct {
	Phase string `json:"phase"`
}

func encodeResponses(m *Model, session string, request history.Request, s eventlog.Settings) ([]byte, error) {
	b := responsesBody{
		Model: m.name, Stream: true, Include: []string{"reasoning.encrypted_content"},
		MaxTokens: s.MaxTokens, CacheKey: m.cacheKey(session), Instructions: request.Prompt,
	}
	b.Reasoning.Effort = s.Effort
	b.sampling, b.ToolChoice = sampling{s.Temperature, s.TopP}, responsesChoice(request.ToolChoice(s.ToolChoice))
	for _, t := range request.Tools {
		b.Tools = append(b.Tools, responsesTool{Type: "function", function: function(t)})
	}
	for _, message := range request.Messages {
		switch message.Role {
		case eventlog.RoleAssistant:
			items, err := replyItems(message.Content)
			if err != nil {
				return nil, err
			}
			b.Input = append(b.Input, items...)
		case eventlog.RoleTool:
			for _, block := range message.Content {
				output := slices.Concat(eventlog.Text(resultText(block.Result)), mediaOf(block.Result.Content))
				b.Input = append(b.Input, inputItem{Type: "function_call_output", CallID: block.Result.Call, Output: inputContent(output)})
			}
		default:
			b.Input = append(b.Input, inputItem{Type: "message", Role: eventlog.RoleUser, Content: inputContent(message.Content)})
		}
	}
	return wire.Encode(b)
}

// replyItems spells a reply. Reasoning goes with the item that followed it, or not at all. Calls go last,
// because DeepSeek allows no message between a call and its output.
func replyItems(content eventlog.Content) ([]inputItem, error) {
	var reasoning, said, calls []inputItem
	for _, b := range content {
		group, next := &said, inputItem{}
		switch {
		case b.Reasoning != nil:
			if b.Opaque != nil {
				reasoning = append(reasoning, inputItem{Whole: jsontext.Value(b.Opaque.Data)})
			}
			continue
		case b.Call != nil:
			group, next = &calls, inputItem{Type: "function_call", CallID: b.Call.ID, Name: b.Call.Tool, Args: b.Call.Args}
		case b.Text != "":
			state, err := kept[messageState](b.Opaque)
			if err != nil {
				return nil, err
			}
			next = inputItem{Type: "message", Role: eventlog.RoleAssistant, Phase: state.Phase, Content: inputContent{b}}
		default:
			next.Whole = jsontext.Value(b.Opaque.Data)
		}
		*group = append(append(*group, reasoning...), next)
		reasoning = nil
	}
	return append(said, calls...), nil
}

// inputContent is a string unless it has media.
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
	if len(mediaOf(eventlog.Content(c))) == 0 {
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
			parts[i] = inputPart{Type: "input_file", FileName: fileName(b.Media), FileData: history.URL(b.Media)}
		default:
			parts[i] = inputPart{Type: "input_file", FileURL: b.Media.URL}
		}
	}
	return wire.Encode(parts)
}
