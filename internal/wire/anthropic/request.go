package anthropic

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/internal/wire/history"
)

// Dialect describes the histories that the API accepts.
var Dialect = history.Dialect{Provider: stateProvider, CallID: regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)}

// Request is the body of a request.
type Request struct {
	Model     string    `json:"model"`
	MaxTokens int       `json:"max_tokens"`
	Stream    bool      `json:"stream"`
	Thinking  *thinking `json:"thinking,omitzero"`
	Output    struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Temperature eventlog.Decimal `json:"temperature,omitzero"`
	TopP        eventlog.Decimal `json:"top_p,omitzero"`
	Stop        []string         `json:"stop_sequences,omitempty"`
	ToolChoice  toolChoice       `json:"tool_choice,omitzero"`
	Tools       []tool           `json:"tools,omitempty"`
	System      []block          `json:"system,omitempty"`
	Messages    []message        `json:"messages"`

	// thinkingOff says why the request asks for no thinking, although the settings do.
	thinkingOff string
	// restartsTurn is set if the request begins a new turn in order to get thinking back.
	restartsTurn bool
	// hasStale is set if any of the request's messages is stale.
	hasStale bool
}

type toolChoice struct {
	Type string `json:"type"`
	Name string `json:"name,omitzero"`
}

type tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Schema      jsontext.Value `json:"input_schema"`
	Cache       jsontext.Value `json:"cache_control,omitzero"`
}

type message struct {
	Role    eventlog.Role `json:"role"`
	Content []block       `json:"content"`
}

// NewRequest builds a request for a streamed reply of at most maxTokens.
func NewRequest(model string, shaped history.Request, s eventlog.Settings, maxTokens int, support *ThinkingSupport) *Request {
	r := &Request{Model: model, MaxTokens: maxTokens, Stream: true, Temperature: s.Temperature, TopP: s.TopP, Stop: tuning.Stops(s.Stop)}
	for _, t := range shaped.Tools {
		r.Tools = append(r.Tools, tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
	}
	switch choice := shaped.ToolChoice(s.ToolChoice); {
	case choice.Tool() != "":
		r.ToolChoice = toolChoice{Type: "tool", Name: choice.Tool()}
	case choice == eventlog.ToolChoiceRequired:
		r.ToolChoice.Type = "any"
	default:
		r.ToolChoice.Type = string(choice)
	}
	r.System = plainBlocks(eventlog.Text(shaped.Prompt))
	r.Messages = messages(shaped.Messages, support.stale)
	r.hasStale = slices.ContainsFunc(shaped.Messages, func(m history.Message) bool { return m.Stale })
	r.think(s, support)
	r.markBreakpoints()
	return r
}

// messages translates the shaped messages. It joins neighbours that have the same role, and leaves out empty replies.
// If keepStale is set, stale messages keep their thinking.
func messages(shaped []history.Message, keepStale bool) (joined []message) {
	abandoned := abandonedCalls(shaped)
	for _, m := range shaped {
		next := message{Role: eventlog.RoleUser}
		if m.Role == eventlog.RoleAssistant {
			m.Stale = m.Stale && !keepStale
			next = message{Role: m.Role, Content: replyBlocks(m, abandoned)}
			trimPaused(joined)
		} else {
			next.Content = plainBlocks(m.Content)
		}
		switch last := len(joined) - 1; {
		case len(next.Content) == 0:
		case last >= 0 && joined[last].Role == next.Role:
			joined[last].Content = append(joined[last].Content, next.Content...)
		default:
			joined = append(joined, next)
		}
	}
	trimPaused(joined)
	return joined
}

// trimPaused trims a reply that is to be continued, since a request may not end in white space.
func trimPaused(messages []message) {
	if last := messages[len(messages)-1]; last.Role == eventlog.RoleAssistant {
		end := &last.Content[len(last.Content)-1]
		end.Text = strings.TrimRightFunc(end.Text, unicode.IsSpace)
	}
}

// markBreakpoints sets the prompt cache's breakpoints: one after the prompt and tools, which sessions share, and one at
// the end of the conversation. A third marks where the previous request ended, because a breakpoint looks back only 20
// blocks and one turn may add more.
func (r *Request) markBreakpoints() {
	breakpoint := jsontext.Value(`{"type":"ephemeral"}`)
	if len(r.System) > 0 {
		r.System[0].Cache = breakpoint
	} else if len(r.Tools) > 0 {
		r.Tools[len(r.Tools)-1].Cache = breakpoint
	}
	marked := 0
	for _, m := range slices.Backward(r.Messages) {
		if m.Role == eventlog.RoleUser && marked < 2 {
			m.Content[len(m.Content)-1].Cache = breakpoint
			marked++
		}
	}
}
