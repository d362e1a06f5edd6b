package model_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

func callsOf(reply runtime.Reply) string {
	var words []string
	for _, c := range reply.Content.Calls() {
		words = append(words, c.Tool+strings.ReplaceAll(c.Args, " ", ""))
	}
	return strings.Join(words, " ")
}

// sending is a scripted stream of whole calls, each under an index of its own.
func (a api) sending(calls ...eventlog.ToolCall) string {
	var events []string
	for i, c := range calls {
		switch a {
		case messages:
			events = append(events,
				fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{"type":"tool_use","id":%q,"name":%q}}`, i, c.ProviderID, c.Tool),
				fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"partial_json":%q}}`, i, c.Args),
				fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, i))
		case chat:
			events = append(events, chatFragment(i, c.ProviderID, c.Tool, c.Args))
		case responses:
			events = append(events, fmt.Sprintf(`{"type":"response.output_item.done","output_index":%d,`+
				`"item":{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}}`, i, c.ProviderID, c.Tool, c.Args))
		}
	}
	return sse(append(events, map[api][]string{
		messages:  {`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`},
		chat:      {"[DONE]"},
		responses: {`{"type":"response.completed"}`},
	}[a]...)...)
}

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func chatFragment(index int, id, name, args string) string {
	return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`, index, id, name, args)
}

func TestACallThatAStreamRepeatsIsOneCall(t *testing.T) {
	made := func(id, tool, args string) eventlog.ToolCall {
		return eventlog.ToolCall{ProviderID: id, Tool: tool, Args: args}
	}
	pay := made("a", "pay", `{"n":1}`)
	cases := map[string]struct {
		calls []eventlog.ToolCall
		want  string
	}{
		"twice":              {[]eventlog.ToolCall{pay, pay}, `pay{"n":1}`},
		"around another":     {[]eventlog.ToolCall{pay, made("b", "ls", "{}"), pay, pay}, `pay{"n":1} ls{}`},
		"spelled otherwise":  {[]eventlog.ToolCall{made("a", "f", `{"x":"/","y":2}`), made("a", "f", `{"y": 2, "x": "\/"}`)}, `f{"x":"/","y":2}`},
		"other arguments":    {[]eventlog.ToolCall{pay, made("a", "pay", `{"n":2}`)}, `pay{"n":1} pay{"n":2}`},
		"another tool":       {[]eventlog.ToolCall{pay, made("a", "ask", `{"n":1}`)}, `pay{"n":1} ask{"n":1}`},
		"another id":         {[]eventlog.ToolCall{pay, made("b", "pay", `{"n":1}`)}, `pay{"n":1} pay{"n":1}`},
		"no id":              {[]eventlog.ToolCall{made("", "ls", "{}"), made("", "ls", "{}")}, "ls{} ls{}"},
		"numbers that round": {[]eventlog.ToolCall{made("a", "f", `{"n":9007199254740993}`), made("a", "f", `{"n":9007199254740992}`)}, `f{"n":9007199254740993} f{"n":9007199254740992}`},
	}
	eachAPI(t, func(t *testing.T, a api) {
		strict := a.model(setup{url: modelserver.Start(t, always(saying(text("fine")))).URL})
		for name, c := range cases {
			request := hello()
			reply := turn(t, a.reading(func() io.Reader { return strings.NewReader(a.sending(c.calls...)) }), &request)
			if got := callsOf(reply); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
			turn(t, strict, &request) // the server rejects a history that the real API would
		}
	})
}

func TestChatCallsThatShareAnIndexAndAnID(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		named := func(args string) string { return chatFragment(0, "a", "f", args) }
		more := func(args string) string { return chatFragment(0, "", "", args) }
		for name, c := range map[string]struct {
			events []string
			want   string
		}{
			"repeated whole":     {[]string{named(`{"n":1}`), named(`{"n":1}`)}, `f{"n":1}`},
			"repeated in pieces": {[]string{named(""), more(`{"n"`), more(`:1}`), named(""), more(`{"n"`), more(`:1}`)}, `f{"n":1}`},
			"no arguments":       {[]string{named("{}"), named("{}")}, "f{}"},
			"named throughout":   {[]string{named(""), named(`{"n":`), named(`{}`), named(`}`), named("")}, `f{"n":{}}`},
			"other arguments":    {[]string{named(`{"n":1}`), named(`{"n":2}`)}, `f{"n":1} f{"n":2}`},
			"another tool":       {[]string{named(`{"n":1}`), chatFragment(0, "a", "g", `{"n":1}`)}, `f{"n":1} g{"n":1}`},
			"a placeholder":      {[]string{named("{}"), named(`{"n":1}`)}, `f{}{"n":1}`}, // the runtime refuses these arguments
		} {
			body := sse(append(c.events, `{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`)...)
			if got := callsOf(turn(t, chat.reading(func() io.Reader { return strings.NewReader(body) }), new(hello()))); got != c.want {
				t.Errorf("%s: got %s, want %s", name, got, c.want)
			}
		}
	})
}

func TestThinkingAfterARepeatedCallIsNotSentBackSigned(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		const use = `{"type":"tool_use","id":"a","name":"f","input":{}}`
		thinks := func(signature string) string {
			return `{"type":"thinking","thinking":"Hm.","signature":"` + signature + `"}`
		}
		body := `{"stop_reason":"tool_use","content":[` + strings.Join([]string{thinks("first"), use, use, thinks("second")}, ",") + `]}`
		content := turn(t, messages.reading(func() io.Reader { return strings.NewReader(body) }), new(hello())).Content
		if len(content) != 3 || content[0].Opaque == nil || content[2].Reasoning == nil || content[2].Opaque != nil {
			t.Errorf("got %+v", content)
		}
	})
}
