package openai

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const chatProvider = "openai-chat"

var chatAPI = api{
	path:    "chat/completions",
	dialect: history.Dialect{Provider: chatProvider, CallID: regexp.MustCompile(`^[!-~]{1,40}$`), NoPDFLinks: true},
	encode:  encodeChat,
	assembler: func(_ *Model, emit wire.Emitter, _ int) wire.Assembler {
		return &chatAssembler{emit: emit, open: map[int]*callDraft{}}
	},
}

// Gemini from version 3 wants a signature on a turn's first call. This is the one for calls that it did not make.
const foreignSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

var signingGemini = regexp.MustCompile(`(?i)gemini-[^12]`)

type chatBody struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	sampling
	MaxTokens           int           `json:"max_tokens,omitzero"`
	MaxCompletionTokens int           `json:"max_completion_tokens,omitzero"`
	Effort              string        `json:"reasoning_effort,omitzero"`
	CacheKey            string        `json:"prompt_cache_key,omitzero"`
	ToolChoice          chatChoice    `json:"tool_choice,omitzero"`
	Tools               []chatTool    `json:"tools,omitempty"`
	Messages            []chatMessage `json:"messages"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

// chatChoice is a word, or an object that names a tool.
type chatChoice eventlog.ToolChoice

func (c chatChoice) MarshalJSON() ([]byte, error) {
	if name := eventlog.ToolChoice(c).Tool(); name != "" {
		return wire.Encode(chatTool{"function", function{Name: name}})
	}
	return wire.Encode(string(c))
}

type chatMessage struct {
	Role             eventlog.Role    `json:"role"`
	Content          chatContent      `json:"content"`
	CallID           string           `json:"tool_call_id,omitzero"`
	Calls            []chatCall       `json:"tool_calls,omitzero"`
	Reasoning        string           `json:"reasoning,omitzero"`
	ReasoningContent *string          `json:"reasoning_content,omitzero"`
	Details          []reasoningPiece `json:"reasoning_details,omitzero"`
	Extra            jsontext.Value   `json:"extra_content,omitzero"`
}

// chatCall is a call in a request, or any part of one in a reply.
type chatCall struct {
	Index    int    `json:"index,omitzero"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name string        `json:"name"`
		Args wire.Verbatim `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

func encodeChat(m *Model, session string, request history.Request, s eventlog.Settings) ([]byte, error) {
	b := chatBody{Model: m.name, Stream: true, Effort: s.Effort, CacheKey: m.cacheKey(session)}
	b.sampling, b.ToolChoice = sampling{s.Temperature, s.TopP}, chatChoice(request.ToolChoice(s.ToolChoice))
	b.StreamOptions.IncludeUsage = true
	// OpenAI's reasoning models reject the old name, and many other servers ignore the new one.
	if m.isOpenAI() || m.isAzure() {
		b.MaxCompletionTokens = s.MaxTokens
	} else {
		b.MaxTokens = s.MaxTokens
	}
	for _, t := range request.Tools {
		b.Tools = append(b.Tools, chatTool{"function", function(t)})
	}
	if request.Prompt != "" {
		b.Messages = append(b.Messages, chatMessage{Role: eventlog.RoleSystem, Content: chatContent(eventlog.Text(request.Prompt))})
	}
	for _, message := range request.Messages {
		switch message.Role {
		case eventlog.RoleAssistant:
			message.Stale = message.Stale && pricing.BindsThinking(m.name)
			reply, err := chatReply(message, !m.isOpenAI())
			if err != nil {
				return nil, err
			}
			if len(reply.Content) > 0 || len(reply.Calls) > 0 {
				b.Messages = append(b.Messages, reply)
			}
		case eventlog.RoleTool:
			b.Messages = append(b.Messages, chatResults(message.Content)...)
		default:
			b.addUser(message.Content)
		}
	}
	b.fillState()
	return wire.Encode(b)
}

// addUser joins the user's messages in a row, since some chat templates insist that roles alternate.
func (b *chatBody) addUser(content eventlog.Content) {
	if last := len(b.Messages) - 1; last >= 0 && b.Messages[last].Role == eventlog.RoleUser {
		b.Messages[last].Content = slices.Concat(b.Messages[last].Content, chatContent(content))
		return
	}
	b.Messages = append(b.Messages, chatMessage{Role: eventlog.RoleUser, Content: chatContent(content)})
}

// chatReply spells a reply. All of Chat's state comes from other servers than OpenAI's, which gets none of it.
func chatReply(m history.Message, withState bool) (chatMessage, error) {
	reply := chatMessage{Role: eventlog.RoleAssistant}
	for _, b := range m.Content {
		if !withState {
			b.Opaque = nil
		}
		state, err := kept[chatState](b.Opaque)
		if err != nil {
			return reply, err
		}
		switch {
		case b.Call != nil:
			call := chatCall{ID: b.Call.ID, Type: "function", Extra: state.Extra}
			call.Function.Name, call.Function.Args = b.Call.Tool, wire.Verbatim(b.Call.Args)
			reply.Calls = append(reply.Calls, call)
		case b.Text != "":
			reply.Content = append(reply.Content, b)
		case b.Reasoning == nil, b.Opaque == nil, m.Stale && slices.ContainsFunc(state.Details, reasoningPiece.isClaudes):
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

// chatResults spells results. A tool message holds only text, so their media follow as the user's.
func chatResults(results eventlog.Content) (messages []chatMessage) {
	var attached eventlog.Content
	for _, b := range results {
		text := resultText(b.Result)
		if media := mediaOf(b.Result.Content); len(media) > 0 {
			text = strings.TrimLeft(text+"\n(attachments follow)", "\n")
			attached = slices.Concat(attached, eventlog.Text("Attached to the result of "+b.Result.Call+":"), media)
		}
		messages = append(messages, chatMessage{Role: eventlog.RoleTool, CallID: b.Result.Call, Content: chatContent(eventlog.Text(text))})
	}
	if len(attached) > 0 {
		messages = append(messages, chatMessage{Role: eventlog.RoleUser, Content: chatContent(attached)})
	}
	return messages
}

// fillState gives blank state to the turns with calls that have none, for the models that reject them otherwise.
func (b *chatBody) fillState() {
	wantsReasoning := strings.Contains(strings.ToLower(b.Model), "deepseek")
	wantsSignature := signingGemini.MatchString(b.Model)
	for i := range b.Messages {
		m := &b.Messages[i]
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

// chatContent is a string unless it has media, since not every server takes a list of parts.
type chatContent eventlog.Content

type chatPart struct {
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

func (c chatContent) MarshalJSON() ([]byte, error) {
	if len(mediaOf(eventlog.Content(c))) == 0 {
		return wire.Encode(eventlog.Content(c).Text())
	}
	parts := make([]chatPart, len(c))
	for i, b := range c {
		switch part := &parts[i]; {
		case b.Media == nil:
			part.Type, part.Text = "text", b.Text
		case b.Media.Type != history.PDF:
			part.Type, part.Image.URL = "image_url", history.URL(b.Media)
		default:
			part.Type, part.File.Name, part.File.Data = "file", fileName(b.Media), history.URL(b.Media)
		}
	}
	return wire.Encode(parts)
}
