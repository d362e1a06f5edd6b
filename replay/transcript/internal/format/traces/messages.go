package traces

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// spanMessage is a message of a request or a reply, however the span encoded it. A tool's results are blocks in a user
// message, and a call's Args are empty if they were not recorded.
type spanMessage struct {
	role eventlog.Role
	chatmsg.Content
	finish loose.Scalar
}

// jsonText reads an attribute that holds JSON.
func jsonText[T any](text string) (v T, ok bool) {
	if text == "" || json.Unmarshal([]byte(text), &v, loose.Lenient) != nil {
		return *new(T), false
	}
	return v, true
}

// readMessages tries each encoding of messages, from the newest to the oldest. If there are several choices, the first
// is the reply.
func (x *modelExchange) readMessages(a otlp.Attributes, events []otlp.Event) {
	fromEvents, choices := eventMessages(events)
	x.input = firstNonEmpty(listedMessages(a.First("gen_ai.input.messages", "gen_ai.prompt"), eventlog.RoleUser),
		inferenceMessages(a.List("llm.input_messages"), eventlog.RoleUser),
		indexedMessages(a.List("gen_ai.prompt"), eventlog.RoleUser), fromEvents)
	output := firstNonEmpty(listedMessages(a.First("gen_ai.output.messages", "gen_ai.completion"), eventlog.RoleAssistant),
		inferenceMessages(a.List("llm.output_messages"), eventlog.RoleAssistant),
		indexedMessages(a.List("gen_ai.completion"), eventlog.RoleAssistant), choices)
	if len(output) == 0 {
		return
	}
	x.output = &output[0]
	x.output.role = eventlog.RoleAssistant
	// The items of one reply from the Responses API come as a message each. Choices each have a reason to finish.
	for _, item := range output[1:] {
		if item.finish == "" || len(item.Blocks.Calls()) > 0 && len(x.output.Blocks.Calls()) == 0 {
			x.output.Blocks, x.output.HasUnknown = append(x.output.Blocks, item.Blocks...), x.output.HasUnknown || item.HasUnknown
		}
	}
}

func firstNonEmpty[List ~[]T, T any](lists ...List) List {
	if i := slices.IndexFunc(lists, func(list List) bool { return len(list) > 0 }); i >= 0 {
		return lists[i]
	}
	return nil
}

func instructionsOf(a otlp.Attributes) eventlog.Content {
	return contentOf(a["gen_ai.system_instructions"], false).Blocks
}

// looseMessage has the fields of a message in the GenAI conventions and in OpenAI's form. Flattened attributes and
// events are put into it too.
type looseMessage struct {
	Role    loose.Scalar       `json:"role"`
	Parts   []jsontext.Value   `json:"parts"`
	Content jsontext.Value     `json:"content"`
	Calls   []chatmsg.ToolCall `json:"tool_calls"`
	CallID  loose.Scalar       `json:"tool_call_id"`
	ID      loose.Scalar       `json:"id"`
	Finish  loose.Scalar       `json:"finish_reason"`
	// Message is in a choice.
	Message loose.Maybe[*looseMessage] `json:"message"`

	text string // the content, where an attribute holds it
}

var spanRoles = map[string]eventlog.Role{
	"system": eventlog.RoleSystem, "developer": eventlog.RoleSystem, "user": eventlog.RoleUser, "human": eventlog.RoleUser,
	"assistant": eventlog.RoleAssistant, "model": eventlog.RoleAssistant, "ai": eventlog.RoleAssistant,
	"tool": eventlog.RoleTool, "function": eventlog.RoleTool,
}

// plain converts a message. One with no known role gets the usual role of its list.
func (l *looseMessage) plain(usual eventlog.Role) spanMessage {
	if inner := l.Message.Value; inner != nil {
		inner.Finish = cmp.Or(inner.Finish, l.Finish)
		l = inner
	}
	m := spanMessage{role: cmp.Or(spanRoles[strings.ToLower(string(l.Role))], usual), finish: l.Finish}
	if l.CallID != "" {
		m.role = eventlog.RoleTool
	} else if len(l.Calls) > 0 {
		m.role = eventlog.RoleAssistant
	}
	m.Content = contentOf(cmp.Or(l.text, loose.TextOf(l.Content), structuredText(l.Content)), m.role == eventlog.RoleTool)
	for _, part := range l.Parts {
		addSpanPart(&m.Content, part)
	}
	inContent := len(m.Blocks.Calls()) > 0 // Some instrumentation has each call both in the content and beside it.
	for _, call := range l.Calls {
		if f := cmp.Or(call.Function, call.Custom, &call.FunctionCall); !inContent {
			addCall(&m.Content, call.ID, f.Name, f.Arguments, f.Input, f.Args)
		}
	}
	if m.role == eventlog.RoleTool {
		m.role = eventlog.RoleUser
		if !slices.ContainsFunc(m.Blocks, isResultBlock) {
			m.Blocks = resultBlock(cmp.Or(l.CallID, l.ID), m.Blocks, false)
		}
	}
	return m
}

// listedMessages reads a JSON list of messages.
func listedMessages(text string, usual eventlog.Role) (messages []spanMessage) {
	list, _ := jsonText[[]looseMessage](text)
	for i := range list {
		messages = append(messages, list[i].plain(usual))
	}
	return messages
}

func flatCall(id, name, args string) chatmsg.ToolCall {
	call := chatmsg.ToolCall{ID: loose.Scalar(id), FunctionCall: chatmsg.FunctionCall{Name: loose.Scalar(name)}}
	if args != "" {
		call.Arguments, _ = jsontext.AppendQuote(nil, args) // It fails only for invalid UTF-8, which it replaces.
	}
	return call
}

// indexedMessages reads gen_ai.prompt.N and gen_ai.completion.N.
func indexedMessages(list []otlp.Attributes, usual eventlog.Role) (messages []spanMessage) {
	for _, a := range list {
		l := looseMessage{
			Role: loose.Scalar(a["role"]), text: a["content"],
			CallID: loose.Scalar(a["tool_call_id"]), Finish: loose.Scalar(a["finish_reason"]),
		}
		for _, call := range a.List("tool_calls") {
			l.Calls = append(l.Calls, flatCall(call["id"], call.First("name", "function.name"), call.First("arguments", "function.arguments")))
		}
		if name := a["function_call.name"]; name != "" {
			l.Calls = append(l.Calls, flatCall("", name, a["function_call.arguments"]))
		}
		messages = append(messages, l.plain(usual))
	}
	return messages
}

// inferenceMessages reads OpenInference's llm.input_messages.N and llm.output_messages.N.
func inferenceMessages(list []otlp.Attributes, usual eventlog.Role) (messages []spanMessage) {
	for _, a := range list {
		l := looseMessage{Role: loose.Scalar(a["message.role"]), text: a["message.content"], CallID: loose.Scalar(a["message.tool_call_id"])}
		for _, item := range a.List("message.contents") {
			var p map[string]string
			if text := item["message_content.text"]; text != "" {
				p = map[string]string{"type": "text", "content": text}
				if item["message_content.type"] == "reasoning" {
					p["type"] = "reasoning"
				}
			} else if url := item["message_content.image.image.url"]; url != "" {
				p = map[string]string{"type": "uri", "uri": url}
			}
			if raw, err := json.Marshal(p, loose.Lenient); p != nil && err == nil {
				l.Parts = append(l.Parts, raw)
			}
		}
		for _, call := range a.List("message.tool_calls") {
			l.Calls = append(l.Calls, flatCall(call["tool_call.id"], call["tool_call.function.name"], call["tool_call.function.arguments"]))
		}
		if name := a["message.function_call_name"]; name != "" {
			l.Calls = append(l.Calls, flatCall("", name, a["message.function_call_arguments_json"]))
		}
		messages = append(messages, l.plain(usual))
	}
	return messages
}

// eventMessages reads the span events gen_ai.ROLE.message and gen_ai.choice. Their fields are attributes, or else all
// in one attribute as JSON.
func eventMessages(events []otlp.Event) (input, choices []spanMessage) {
	for _, event := range events {
		a := event.Attributes
		role := spanRoles[strings.TrimSuffix(strings.TrimPrefix(event.Name, "gen_ai."), ".message")]
		if !strings.HasPrefix(event.Name, "gen_ai.") || role == "" && event.Name != "gen_ai.choice" {
			continue
		}
		l, whole := jsonText[looseMessage](a["gen_ai.event.content"])
		if !whole {
			l = looseMessage{text: a.First("content", "message"), ID: loose.Scalar(a["id"]), Finish: loose.Scalar(a["finish_reason"])}
			l.Calls, _ = jsonText[[]chatmsg.ToolCall](a["tool_calls"])
			if inner, ok := jsonText[looseMessage](a["message"]); ok && (inner.Role != "" || len(inner.Content)+len(inner.Calls) > 0) {
				l.Message.Value = &inner
			}
		}
		if role == "" {
			choices = append(choices, l.plain(eventlog.RoleAssistant))
		} else {
			input = append(input, l.plain(role))
		}
	}
	return input, choices
}
