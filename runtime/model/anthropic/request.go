package anthropic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/history"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

const (
	defaultMaxTokens = 32_000
	answerTokens     = 8192 // left over after a thinking budget
	minThinking      = 1024 // the smallest thinking budget that the API takes
)

var dialect = history.Dialect{Provider: provider, CallID: regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)}

type body struct {
	Model     string    `json:"model"`
	MaxTokens int       `json:"max_tokens"`
	Stream    bool      `json:"stream"`
	Thinking  *thinking `json:"thinking,omitzero"`
	Output    struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Tools    []tool    `json:"tools,omitempty"`
	System   []block   `json:"system,omitempty"`
	Messages []message `json:"messages"`
}

type thinking struct {
	Type    string `json:"type"`
	Budget  int    `json:"budget_tokens,omitzero"`
	Display string `json:"display,omitzero"`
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

// MaxOutput is the longest reply that the model is ever asked for. See [runtime.Model].
func (m *Model) MaxOutput() int {
	return cmp.Or(m.settings.maxTokens, max(defaultMaxTokens, m.settings.budget+answerTokens))
}

// thinkingWithin shrinks the thinking budget for a reply that has been limited, so that there is room for an answer.
// It is zero if there is no room to think.
func (m *Model) thinkingWithin(maxTokens int) int {
	if maxTokens == m.MaxOutput() {
		return m.settings.budget
	}
	budget := min(m.settings.budget, max(maxTokens-answerTokens, maxTokens/2))
	if budget < minThinking {
		return 0
	}
	return budget
}

func (m *Model) encode(request runtime.Request) ([]byte, error) {
	shaped, err := history.Shape(request, dialect)
	if err != nil {
		return nil, err
	}
	s := m.settings
	b := body{Model: m.name, MaxTokens: allowance.Lowest(m.MaxOutput(), max(request.MaxOutput, 0)), Stream: true}
	for _, t := range shaped.Tools {
		b.Tools = append(b.Tools, tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
	}
	b.System = plainBlocks(eventlog.Text(shaped.Prompt))
	b.Messages = messages(shaped.Messages)
	b.Output.Effort = s.effort
	switch budget := m.thinkingWithin(b.MaxTokens); {
	case budget > 0 && mayThink(b.Messages):
		b.Thinking = &thinking{Type: "enabled", Budget: budget}
	case s.budget <= 0 && s.effort != "":
		b.Thinking = &thinking{Type: "adaptive", Display: "summarized"}
	}
	b.markBreakpoints()
	return wire.Encode(b)
}

// messages joins neighbours of one role, and leaves out empty replies.
func messages(shaped []history.Message) (joined []message) {
	abandoned := abandonedCalls(shaped)
	for _, m := range shaped {
		next := message{Role: eventlog.RoleUser}
		if m.Role == eventlog.RoleAssistant {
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

// mayThink reports whether a budget is allowed: not midway through a turn that did not begin with thinking.
func mayThink(messages []message) bool {
	may := true
	for _, m := range slices.Backward(messages) {
		if m.Role == eventlog.RoleAssistant {
			may = m.Content[0].isThinking()
		} else if m.Content[0].Type != "tool_result" {
			break
		}
	}
	return may
}

// markBreakpoints caches what sessions share, and what this one has so far. It also marks where the request before
// ended, since a breakpoint looks back only 20 blocks and one turn may add more.
func (b *body) markBreakpoints() {
	breakpoint := jsontext.Value(`{"type":"ephemeral"}`)
	if len(b.System) > 0 {
		b.System[0].Cache = breakpoint
	} else if len(b.Tools) > 0 {
		b.Tools[len(b.Tools)-1].Cache = breakpoint
	}
	marked := 0
	for _, m := range slices.Backward(b.Messages) {
		if m.Role == eventlog.RoleUser && marked < 2 {
			m.Content[len(m.Content)-1].Cache = breakpoint
			marked++
		}
	}
}
