package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/otlp"
)

// spanMessage is a message of a request or a reply, in whichever way the span spelled it. A tool's results are blocks
// in a message of the user's, and a call's Args are empty if they were not recorded.
type spanMessage struct {
	role eventlog.Role
	content
	finish scalar
}

// jsonText reads an attribute that holds JSON.
func jsonText[T any](text string) (v T, ok bool) {
	if text == "" || json.Unmarshal([]byte(text), &v, lenient) != nil {
		return *new(T), false
	}
	return v, true
}

// readMessages tries each spelling, from today's to the oldest. Of several choices, the first is the reply.
func (x *modelExchange) readMessages(a otlp.Attributes, events []otlp.Event) {
	fromEvents, choices := eventMessages(events)
	x.input = firstFilled(listedMessages(a.First("gen_ai.input.messages", "gen_ai.prompt"), eventlog.RoleUser),
		inferenceMessages(a.List("llm.input_messages"), eventlog.RoleUser),
		indexedMessages(a.List("gen_ai.prompt"), eventlog.RoleUser), fromEvents)
	output := firstFilled(listedMessages(a.First("gen_ai.output.messages", "gen_ai.completion"), eventlog.RoleAssistant),
		inferenceMessages(a.List("llm.output_messages"), eventlog.RoleAssistant),
		indexedMessages(a.List("gen_ai.completion"), eventlog.RoleAssistant), choices)
	if len(output) == 0 {
		return
	}
	x.output = &output[0]
	x.output.role = eventlog.RoleAssistant
	// The items of one reply from the Responses API come as a message each. Choices each have a reason to finish.
	for _, item := range output[1:] {
		if item.finish == "" || len(item.blocks.Calls()) > 0 && len(x.output.blocks.Calls()) == 0 {
			x.output.blocks, x.output.strange = append(x.output.blocks, item.blocks...), x.output.strange || item.strange
		}
	}
}

func firstFilled[List ~[]T, T any](lists ...List) List {
	if i := slices.IndexFunc(lists, func(list List) bool { return len(list) > 0 }); i >= 0 {
		return lists[i]
	}
	return nil
}

func instructionsOf(a otlp.Attributes) eventlog.Content {
	return contentOf(a["gen_ai.system_instructions"], false).blocks
}

// looseMessage has the fields of a message in the GenAI conventions and in OpenAI's form. Flattened attributes and
// events are put into it too.
type looseMessage struct {
	Role    scalar           `json:"role"`
	Parts   []jsontext.Value `json:"parts"`
	Content jsontext.Value   `json:"content"`
	Calls   []toolCall       `json:"tool_calls"`
	CallID  scalar           `json:"tool_call_id"`
	ID      scalar           `json:"id"`
	Finish  scalar           `json:"finish_reason"`
	// Message is in a choice.
	Message maybe[*looseMessage] `json:"message"`

	text string // the content, where an attribute holds it
}

var spanRoles = map[string]eventlog.Role{
	"system": eventlog.RoleSystem, "developer": eventlog.RoleSystem, "user": eventlog.RoleUser, "human": eventlog.RoleUser,
	"assistant": eventlog.RoleAssistant, "model": eventlog.RoleAssistant, "ai": eventlog.RoleAssistant,
	"tool": eventlog.RoleTool, "function": eventlog.RoleTool,
}

// plain gives a message that has no known role the usual one of its list.
func (l *looseMessage) plain(usual eventlog.Role) spanMessage {
	if inner := l.Message.value; inner != nil {
		inner.Finish = cmp.Or(inner.Finish, l.Finish)
		l = inner
	}
	m := spanMessage{role: cmp.Or(spanRoles[strings.ToLower(string(l.Role))], usual), finish: l.Finish}
	if l.CallID != "" {
		m.role = eventlog.RoleTool
	} else if len(l.Calls) > 0 {
		m.role = eventlog.RoleAssistant
	}
	m.content = contentOf(cmp.Or(l.text, textOf(l.Content), structuredText(l.Content)), m.role == eventlog.RoleTool)
	for _, part := range l.Parts {
		m.addSpanPart(part)
	}
	inContent := len(m.blocks.Calls()) > 0 // Some instrumentation has each call both in the content and beside it.
	for _, call := range l.Calls {
		if f := cmp.Or(call.Function, call.Custom, &call.function); !inContent {
			m.addCall(call.ID, f.Name, f.Arguments, f.Input, f.Args)
		}
	}
	if m.role == eventlog.RoleTool {
		m.role = eventlog.RoleUser
		if !slices.ContainsFunc(m.blocks, isResultBlock) {
			m.blocks = resultBlock(cmp.Or(l.CallID, l.ID), m.blocks, false)
		}
	}
	return m
}

func isResultBlock(b eventlog.Block) bool { return b.Result != nil }

// structuredText is a value that is neither a string nor null, as JSON.
func structuredText(raw jsontext.Value) string {
	if kind := raw.Kind(); len(raw) == 0 || kind == '"' || kind == 'n' {
		return ""
	}
	return compact(raw)
}

func resultBlock(call scalar, blocks eventlog.Content, failed bool) eventlog.Content {
	return eventlog.Content{{Result: &eventlog.ToolResult{Call: string(call), Outcome: outcomeIf(failed || readsAsError(blocks.Text())), Content: blocks}}}
}

func (c *content) addCall(id, tool scalar, args ...jsontext.Value) {
	if tool == "" {
		c.strange = true
		return
	}
	call := &eventlog.ToolCall{ProviderID: string(id), Tool: string(tool)}
	if slices.ContainsFunc(args, func(raw jsontext.Value) bool { return len(raw) > 0 && raw.Kind() != 'n' }) {
		call.Args = argumentsOf(args...)
	}
	c.blocks = append(c.blocks, eventlog.Block{Call: call})
}

func (c *content) addReasoning(text string) {
	if text != "" {
		c.blocks = append(c.blocks, eventlog.Block{Reasoning: &eventlog.Reasoning{Text: text}})
	}
}

// contentOf reads an attribute that holds either plain text or a list of parts as JSON. Text that only happens to be
// a JSON list stays text.
func contentOf(text string, inResult bool) (c content) {
	var parts []jsontext.Value
	if strings.HasPrefix(text, "[") {
		parts, _ = jsonText[[]jsontext.Value](text)
	}
	for _, part := range parts {
		c.addSpanPart(part)
	}
	hasCalls, hasResults := len(c.blocks.Calls()) > 0, slices.ContainsFunc(c.blocks, isResultBlock)
	areParts := !c.strange || hasCalls || hasResults
	if inResult {
		areParts = !c.strange && !hasCalls
	}
	if len(parts) > 0 && areParts {
		return c
	}
	return content{blocks: eventlog.Text(text)}
}

// spanPart is a part in the GenAI conventions, or one of Amazon Bedrock's, which have no type.
type spanPart struct {
	Type      scalar         `json:"type"`
	Content   jsontext.Value `json:"content"`
	ID        scalar         `json:"id"`
	Name      scalar         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
	Response  jsontext.Value `json:"response"`
	Result    jsontext.Value `json:"result"` // Pydantic AI
	MediaType scalar         `json:"mime_type"`
	URI       scalar         `json:"uri"`
	FileID    scalar         `json:"file_id"`
	// A tool that the provider runs has these.
	ServerCall     jsontext.Value `json:"server_tool_call"`
	ServerResponse jsontext.Value `json:"server_tool_call_response"`

	Text      maybe[*string] `json:"text"`
	Reasoning *struct {
		Body struct {
			Text scalar `json:"text"`
		} `json:"reasoningText"`
	} `json:"reasoningContent"`
	ToolUse *struct {
		ID    scalar         `json:"toolUseId"`
		Name  scalar         `json:"name"`
		Input jsontext.Value `json:"input"`
	} `json:"toolUse"`
	ToolResult *struct {
		ID      scalar         `json:"toolUseId"`
		Status  scalar         `json:"status"`
		Content jsontext.Value `json:"content"`
	} `json:"toolResult"`
}

// addSpanPart leaves to read what instrumentation passes on in OpenAI's or Anthropic's own form.
func (c *content) addSpanPart(raw jsontext.Value) {
	var read maybe[spanPart]
	_ = read.UnmarshalJSON(raw) // It never fails.
	switch p := &read.value; {
	case raw.Kind() != '{':
		c.blocks, c.strange = append(c.blocks, eventlog.Text(compact(raw))...), true
	case p.Type == "text" && p.Text.value == nil:
		c.blocks = append(c.blocks, eventlog.Text(textOf(p.Content))...)
	case p.Type == "reasoning" || p.Type == "thinking" && len(p.Content) > 0:
		c.addReasoning(textOf(p.Content))
	case p.Reasoning != nil:
		c.addReasoning(string(p.Reasoning.Body.Text))
	case p.Type == "tool_call" || p.Type == "server_tool_call":
		c.addCall(p.ID, p.Name, p.Arguments, p.ServerCall)
	case p.Type == "tool_call_response" || p.Type == "server_tool_call_response":
		c.blocks = append(c.blocks, resultBlock(p.ID, responseOf(p.Response, p.Result, p.ServerResponse), false)...)
	case p.Type == "blob" || p.Type == "uri" || p.Type == "attachment" || p.Type == "file" && p.FileID != "":
		c.blocks = append(c.blocks, p.media()...)
	case p.Type == "" && p.Text.value != nil:
		c.blocks = append(c.blocks, eventlog.Text(*p.Text.value)...)
	case p.ToolUse != nil:
		c.addCall(p.ToolUse.ID, p.ToolUse.Name, p.ToolUse.Input)
	case p.ToolResult != nil:
		c.blocks = append(c.blocks, resultBlock(p.ToolResult.ID, responseOf(p.ToolResult.Content), p.ToolResult.Status == "error")...)
	case c.read(raw, false) != nil:
		c.strange = true
	}
}

// responseOf reads the first of a result's fields that is there. It goes no deeper, since a result holds no calls.
func responseOf(fields ...jsontext.Value) eventlog.Content {
	for _, raw := range fields {
		var parts maybe[[]spanPart]
		_ = parts.UnmarshalJSON(raw) // It never fails.
		var texts eventlog.Content
		for _, p := range parts.value {
			if p.Text.value != nil && (p.Type == "" || p.Type == "text") {
				texts = append(texts, eventlog.Block{Text: *p.Text.value})
			}
		}
		if len(texts) > 0 && len(texts) == len(parts.value) {
			return eventlog.Text(texts.Text())
		} else if text := cmp.Or(textOf(raw), structuredText(raw)); text != "" {
			return eventlog.Text(text)
		}
	}
	return nil
}

// media leaves a mention where the span does not have the bytes or an address, as in our own attachments.
func (p *spanPart) media() eventlog.Content {
	file := part{Source: maybe[source]{source{MediaType: string(p.MediaType), URL: string(p.URI), FileID: string(p.FileID)}}}
	kind := textOf(p.Content)
	if p.Type == "blob" {
		file.Source.value.Data, kind = kind, string(p.MediaType)
	}
	if media, encoded := file.media(); media != nil && decodeInto(media, encoded) {
		return eventlog.Content{{Media: media}}
	}
	return eventlog.Text("[" + cmp.Or(kind, "media") + "]")
}

// listedMessages reads a JSON list of messages.
func listedMessages(text string, usual eventlog.Role) (messages []spanMessage) {
	list, _ := jsonText[[]looseMessage](text)
	for i := range list {
		messages = append(messages, list[i].plain(usual))
	}
	return messages
}

func flatCall(id, name, args string) toolCall {
	call := toolCall{ID: scalar(id), function: function{Name: scalar(name)}}
	if args != "" {
		call.Arguments, _ = jsontext.AppendQuote(nil, args) // It fails only for invalid UTF-8, which it replaces.
	}
	return call
}

// indexedMessages reads gen_ai.prompt.N and gen_ai.completion.N.
func indexedMessages(list []otlp.Attributes, usual eventlog.Role) (messages []spanMessage) {
	for _, a := range list {
		l := looseMessage{Role: scalar(a["role"]), text: a["content"], CallID: scalar(a["tool_call_id"]), Finish: scalar(a["finish_reason"])}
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
		l := looseMessage{Role: scalar(a["message.role"]), text: a["message.content"], CallID: scalar(a["message.tool_call_id"])}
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
			if raw, err := json.Marshal(p, lenient); p != nil && err == nil {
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
			l = looseMessage{text: a.First("content", "message"), ID: scalar(a["id"]), Finish: scalar(a["finish_reason"])}
			l.Calls, _ = jsonText[[]toolCall](a["tool_calls"])
			if inner, ok := jsonText[looseMessage](a["message"]); ok && (inner.Role != "" || len(inner.Content)+len(inner.Calls) > 0) {
				l.Message.value = &inner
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

// langChainResult is the ToolMessage that instrumentation records in place of what a LangChain tool returned.
type langChainResult struct {
	Content jsontext.Value `json:"content"`
	CallID  scalar         `json:"tool_call_id"`
}

// unwrapLangChain takes a call's id, arguments and result out of the objects that LangChain's callbacks are given.
func (r *toolRun) unwrapLangChain() {
	input, _ := jsonText[struct {
		Text   *string         `json:"input_str"`
		Inputs jsontext.Value  `json:"inputs"`
		Kwargs langChainResult `json:"kwargs"`
	}](r.call.Args)
	if input.Text != nil && input.Inputs.Kind() == '{' {
		r.call.Args, r.call.ProviderID = compact(input.Inputs), cmp.Or(r.call.ProviderID, string(input.Kwargs.CallID))
	}
	output, _ := jsonText[struct {
		Data   langChainResult `json:"data"` // OpenInference
		Output struct {
			Kwargs langChainResult `json:"kwargs"`
		} `json:"output"` // OpenLLMetry
	}](r.result.Text())
	for _, m := range []langChainResult{output.Data, output.Output.Kwargs} {
		if m.CallID != "" {
			r.result, r.call.ProviderID = responseOf(m.Content), cmp.Or(r.call.ProviderID, string(m.CallID))
		}
	}
}
