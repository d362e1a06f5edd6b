package chat

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// Dialect describes the histories that the API accepts.
var Dialect = history.Dialect{Provider: stateProvider, CallID: regexp.MustCompile(`^[!-~]{1,40}$`), NoPDFLinks: true}

// foreignSignature goes on calls that Gemini did not make itself. From version 3 on, it requires a signature on the first
// call of each turn.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

var signingGemini = regexp.MustCompile(`(?i)gemini-[^12]`)

// Request is the body of a request.
type Request struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	openai.Sampling
	MaxTokens           int        `json:"max_tokens,omitzero"`
	MaxCompletionTokens int        `json:"max_completion_tokens,omitzero"`
	Effort              string     `json:"reasoning_effort,omitzero"`
	Stop                []string   `json:"stop,omitempty"`
	CacheKey            string     `json:"prompt_cache_key,omitzero"`
	ToolChoice          toolChoice `json:"tool_choice,omitzero"`
	Tools               []tool     `json:"tools,omitempty"`
	Messages            []message  `json:"messages"`
}

type tool struct {
	Type     string          `json:"type"`
	Function openai.Function `json:"function"`
}

// toolChoice is encoded as a word, or as an object that names a tool.
type toolChoice eventlog.ToolChoice

func (c toolChoice) MarshalJSON() ([]byte, error) {
	if name := eventlog.ToolChoice(c).Tool(); name != "" {
		return wire.Encode(tool{"function", openai.Function{Name: name}})
	}
	return wire.Encode(string(c))
}

type message struct {
	Role             eventlog.Role     `json:"role"`
	Content          messageContent    `json:"content"`
	CallID           string            `json:"tool_call_id,omitzero"`
	Calls            []toolCall        `json:"tool_calls,omitzero"`
	Reasoning        string            `json:"reasoning,omitzero"`
	ReasoningContent *string           `json:"reasoning_content,omitzero"`
	Details          []reasoningDetail `json:"reasoning_details,omitzero"`
	Extra            jsontext.Value    `json:"extra_content,omitzero"`
}

// toolCall is a call in a request, or any part of one in a reply.
type toolCall struct {
	Index    int    `json:"index,omitzero"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name string        `json:"name"`
		Args wire.Verbatim `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

// NewRequest builds a request for a streamed reply.
func NewRequest(request history.Request, p openai.Params) (*Request, error) {
	s := p.Settings
	r := &Request{Model: p.Model, Stream: true, Effort: s.Effort, Stop: tuning.Stops(s.Stop), CacheKey: p.CacheKey()}
	r.Sampling, r.ToolChoice = openai.SamplingOf(s), toolChoice(request.ToolChoice(s.ToolChoice))
	r.StreamOptions.IncludeUsage = true
	// OpenAI's reasoning models reject max_tokens, and many other servers ignore max_completion_tokens.
	if p.Server != openai.Compatible {
		r.MaxCompletionTokens = s.MaxTokens
	} else {
		r.MaxTokens = s.MaxTokens
	}
	for _, t := range request.Tools {
		r.Tools = append(r.Tools, tool{"function", openai.Function(t)})
	}
	if request.Prompt != "" {
		r.Messages = append(r.Messages, message{Role: eventlog.RoleSystem, Content: messageContent(eventlog.Text(request.Prompt))})
	}
	for _, m := range request.Messages {
		switch m.Role {
		case eventlog.RoleAssistant:
			m.Stale = m.Stale && pricing.BindsThinking(p.Model)
			reply, err := assistantMessage(m, p.Server != openai.OpenAI)
			if err != nil {
				return nil, err
			}
			if len(reply.Content) > 0 || len(reply.Calls) > 0 {
				r.Messages = append(r.Messages, reply)
			}
		case eventlog.RoleTool:
			r.Messages = append(r.Messages, resultMessages(m.Content)...)
		default:
			r.addUser(m.Content)
		}
	}
	r.fillState()
	return r, nil
}

// addUser adds a user's message. It joins consecutive ones, because some chat templates insist that roles alternate.
func (r *Request) addUser(content eventlog.Content) {
	if last := len(r.Messages) - 1; last >= 0 && r.Messages[last].Role == eventlog.RoleUser {
		r.Messages[last].Content = slices.Concat(r.Messages[last].Content, messageContent(content))
		return
	}
	r.Messages = append(r.Messages, message{Role: eventlog.RoleUser, Content: messageContent(content)})
}

// assistantMessage translates a reply. Opaque state is included only if withState is set. It always comes from servers
// other than OpenAI's, and OpenAI is sent none.
func assistantMessage(m history.Message, withState bool) (message, error) {
	reply := message{Role: eventlog.RoleAssistant}
	for _, b := range m.Content {
		if !withState {
			b.Opaque = nil
		}
		state, err := openai.DecodeState[blockState](b.Opaque)
		if err != nil {
			return reply, err
		}
		switch {
		case b.Call != nil:
			call := toolCall{ID: b.Call.ID, Type: "function", Extra: state.Extra}
			call.Function.Name, call.Function.Args = b.Call.Tool, wire.Verbatim(b.Call.Args)
			reply.Calls = append(reply.Calls, call)
		case b.Text != "":
			reply.Content = append(reply.Content, b)
		case b.Reasoning == nil, b.Opaque == nil, m.Stale && slices.ContainsFunc(state.Details, reasoningDetail.isFromClaude):
		default:
			reply.Details, reply.Extra = state.Details, state.Extra
			switch state.Field {
			case "reasoning":
				reply.Reasoning = b.Reasoning.Text
			case "reasoning_content":
				reply.ReasoningContent = &b.Reasoning.Text
			}
		}
	}
	return reply, nil
}

// resultMessages translates tool results. A tool message holds only text, so any media follow in a user message.
func resultMessages(results eventlog.Content) (messages []message) {
	var attached eventlog.Content
	for _, b := range results {
		text := openai.ResultText(b.Result)
		if media := openai.MediaOf(b.Result.Content); len(media) > 0 {
			text = strings.TrimLeft(text+"\n(attachments follow)", "\n")
			attached = slices.Concat(attached, eventlog.Text("Attached to the result of "+b.Result.Call+":"), media)
		}
		messages = append(messages, message{Role: eventlog.RoleTool, CallID: b.Result.Call, Content: messageContent(eventlog.Text(text))})
	}
	if len(attached) > 0 {
		messages = append(messages, message{Role: eventlog.RoleUser, Content: messageContent(attached)})
	}
	return messages
}

// fillState adds placeholder state to the messages that have calls but no state, for the models that would reject them.
func (r *Request) fillState() {
	wantsReasoning := strings.Contains(strings.ToLower(r.Model), "deepseek")
	wantsSignature := signingGemini.MatchString(r.Model)
	for i := range r.Messages {
		m := &r.Messages[i]
		wantsReasoning = wantsReasoning || m.ReasoningContent != nil
		if len(m.Calls) == 0 || m.ReasoningContent != nil || m.Reasoning != "" || m.Details != nil || m.Extra != nil {
			continue
		}
		if wantsReasoning {
			m.ReasoningContent = new("")
		}
		if wantsSignature && m.Calls[0].Extra == nil {
			m.Calls[0].Extra = jsontext.Value(foreignSignature)
		}
	}
}

// messageContent is encoded as a string unless it has media, because not every server takes a list of parts.
type messageContent eventlog.Content

type contentPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
}

func (c messageContent) MarshalJSON() ([]byte, error) {
	if len(openai.MediaOf(eventlog.Content(c))) == 0 {
		return wire.Encode(eventlog.Content(c).Text())
	}
	parts := make([]contentPart, len(c))
	for i, b := range c {
		switch part := &parts[i]; {
		case b.Media == nil:
			part.Type, part.Text = "text", b.Text
		case b.Media.Type != history.PDF:
			part.Type, part.Image.URL = "image_url", history.URL(b.Media)
		default:
			part.Type, part.File.Name, part.File.Data = "file", openai.FileName(b.Media), history.URL(b.Media)
		}
	}
	return wire.Encode(parts)
}
