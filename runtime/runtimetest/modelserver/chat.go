package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/runtime"
)

var (
	chatID        = regexp.MustCompile(`^.{1,40}$`)
	signingGemini = regexp.MustCompile(`gemini($|[^-]|-[^12])`) // versions 1 and 2 want no signatures
	chatStops     = stopReasons{said: "stop", called: "tool_calls", length: "length", refusal: "content_filter"}
)

type chatRequest struct {
	openAISettings
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	MaxTokens           int `json:"max_tokens"`
	MaxCompletionTokens int `json:"max_completion_tokens"`
	Tools               []struct {
		Function *function `json:"function"` // nil for a custom tool
	} `json:"tools"`
	Messages []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role         string         `json:"role"`
	Content      jsontext.Value `json:"content"`
	Reasoning    *string        `json:"reasoning_content"`
	Details      []any          `json:"reasoning_details"` // where OpenRouter keeps Gemini's signatures
	CallID       string         `json:"tool_call_id"`
	Refusal      string         `json:"refusal"`
	Audio        *struct{}      `json:"audio"`
	FunctionCall *struct{}      `json:"function_call"`
	Calls        []struct {
		ID       string `json:"id"`
		Type     string `json:"type"`
		Function struct {
			Name string `json:"name"`
			Args string `json:"arguments"`
		} `json:"function"`
		Custom *function `json:"custom"`
		Extra  struct {
			Google struct {
				Signature string `json:"thought_signature"`
			} `json:"google"`
		} `json:"extra_content"`
	} `json:"tool_calls"`
}

type chat struct {
	deepSeek, gemini, wantsUsage bool
	from                         origin
	calls                        callTracker
	sent                         []jsontext.Value // the reply's calls so far
}

func (c *chat) check(body []byte) (replies int, err error) {
	var r chatRequest
	if err := decode(body, chatShape, &r); err != nil {
		return 0, err
	}
	c.deepSeek, c.gemini, c.wantsUsage = strings.Contains(r.Model, "deepseek"), signingGemini.MatchString(r.Model), r.StreamOptions.IncludeUsage
	var functions []string
	for _, t := range r.Tools {
		if t.Function == nil {
			continue
		}
		if err := t.Function.check(); err != nil {
			return 0, err
		}
		functions = append(functions, t.Function.Name)
	}
	if err := r.checkSettings(max(r.MaxTokens, r.MaxCompletionTokens), functions); err != nil {
		return 0, err
	}
	for i, m := range r.Messages {
		if m.Role == "assistant" {
			replies++
		}
		if err := c.checkMessage(m); err != nil {
			return replies, fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	return replies, cmp.Or(r.check(len(r.Messages)), c.calls.checkAllAnswered())
}

func (c *chat) checkMessage(m chatMessage) error {
	switch {
	case m.Role == "tool":
		return cmp.Or(c.calls.result(m.CallID), checkParts(m.Content, "text"))
	case m.Role == "user":
		return cmp.Or(c.calls.checkAllAnswered(), checkParts(m.Content, "text", "image_url", "file", "input_audio"))
	case m.Role == "system", m.Role == "developer":
		return cmp.Or(c.calls.checkAllAnswered(), checkParts(m.Content, "text"))
	case m.Role == "function":
		return nil
	case m.Role != "assistant":
		return fmt.Errorf("the role %q is not allowed here", m.Role)
	case m.Calls == nil && (m.Refusal != "" || m.Audio != nil || m.FunctionCall != nil): // each stands in for content
		return c.calls.checkAllAnswered()
	case len(m.Calls) == 0 && m.Calls != nil:
		return errors.New("an assistant message cannot have an empty list of calls")
	case len(m.Calls) == 0:
		return cmp.Or(c.calls.checkAllAnswered(), checkParts(m.Content, "text", "refusal"))
	case c.deepSeek && m.Reasoning == nil:
		return errors.New("reasoning_content must be passed back with tool calls")
	}
	if err := c.calls.checkAllAnswered(); err != nil {
		return err
	}
	for j, call := range m.Calls {
		if call.Custom != nil { // its input is free text
			call.Function.Name, call.Function.Args = call.Custom.Name, "{}"
		}
		if err := c.calls.call(call.ID, chatID, call.Function.Name, call.Function.Args); err != nil {
			return err
		}
		signature := call.Extra.Google.Signature
		signed := signature == digest("gemini", call.Function.Name) || signature == "skip_thought_signature_validator" || realSignature.MatchString(signature)
		if !signed && (signature != "" || c.gemini && j == 0 && m.Details == nil) {
			return errors.New("the call's thought_signature is missing, or was not issued here")
		}
	}
	return nil
}

// chunk sends a chunk. The template holds its members after those that every chunk has.
func (c *chat) chunk(out stream, template string, values ...any) {
	out.data(`{"id":%s,"object":"chat.completion.chunk","created":%s,"model":%s,`+template+`}`,
		append([]any{c.from.replyID("chatcmpl"), createdAt, c.from.model}, values...)...)
}

func (c *chat) content(out stream, from origin, reply runtime.Reply) {
	c.from = from
	delta := func(template string, values ...any) {
		c.chunk(out, `"choices":[{"index":0,"delta":%s}]`, jsontext.Value(fill(template, values...)))
	}
	delta(`{"role":"assistant","content":""}`)
	calls := 0
	for i, b := range reply.Content {
		for _, piece := range pieces(b.Text) {
			delta(`{"content":%s}`, piece)
		}
		if b.Reasoning != nil {
			for _, piece := range pieces(b.Reasoning.Text) {
				delta(`{"reasoning_content":%s}`, piece)
			}
		}
		if b.Call == nil {
			continue
		}
		extra := "null"
		if c.gemini && calls == 0 {
			extra = fill(`{"google":{"thought_signature":%s}}`, digest("gemini", b.Call.Tool))
		}
		delta(`{"tool_calls":[{"index":%s,"id":%s,"type":"function","function":{"name":%s,"arguments":""},"extra_content":%s}]}`,
			calls, from.callID(b.Call, "call", i), b.Call.Tool, jsontext.Value(extra))
		for _, piece := range pieces(b.Call.Args) {
			delta(`{"tool_calls":[{"index":%s,"function":{"arguments":%s}}]}`, calls, piece)
		}
		c.sent = append(c.sent, jsontext.Value(fill(`{"id":%s,"type":"function","function":{"name":%s,"arguments":%s},"extra_content":%s}`,
			from.callID(b.Call, "call", i), b.Call.Tool, b.Call.Args, jsontext.Value(extra))))
		calls++
	}
}

func (c *chat) finish(out stream, reply runtime.Reply) {
	c.chunk(out, `"choices":[{"index":0,"delta":{},"finish_reason":%s}]`, chatStops.of(reply))
	if c.wantsUsage {
		c.chunk(out, `"choices":[],"usage":%s`, openAIUsage(reply.Usage, "prompt", "completion"))
	}
	out.data("[DONE]")
}

func (c *chat) unstreamedBody(reply runtime.Reply) string {
	var text, reasoning strings.Builder
	for _, b := range reply.Content {
		if text.WriteString(b.Text); b.Reasoning != nil {
			reasoning.WriteString(b.Reasoning.Text)
		}
	}
	message := fill(`"role":"assistant","content":%s`, text.String())
	if reasoning.Len() > 0 {
		message += fill(`,"reasoning_content":%s`, reasoning.String())
	}
	if len(c.sent) > 0 {
		message += fill(`,"tool_calls":%s`, c.sent)
	}
	return fill(`{"id":%s,"object":"chat.completion","created":%s,"model":%s,"choices":[{"index":0,"message":%s,"finish_reason":%s}],"usage":%s}`,
		c.from.replyID("chatcmpl"), createdAt, c.from.model, jsontext.Value("{"+message+"}"), chatStops.of(reply), openAIUsage(reply.Usage, "prompt", "completion"))
}
