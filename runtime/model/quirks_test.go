package model_test

import (
	"bytes"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

// These bodies are scripted: they are shapes that no recording has.
func TestQuirks(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		events := func(data ...string) string { return "data: " + strings.Join(data, "\ndata: ") + "\n" }
		fragment := func(call string) string { return `{"choices":[{"delta":{"tool_calls":[` + call + `]}}]}` }
		const (
			toolUse  = `{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}`
			stop     = `{"type":"message_stop"}`
			callItem = `{"type":"function_call","call_id":"a","name":"f","arguments":""}`
		)
		stopFor := func(reason string) string { return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"}}` }
		cases := map[string]struct {
			api        api
			body, want string
		}{
			"a full window":           {messages, events(stopFor("model_context_window_exceeded"), stop), "full"},
			"no stop reason":          {messages, events(stop), "!passing"},
			"a call never closed":     {messages, events(toolUse, stopFor("tool_use"), stop), "!passing"},
			"a delta for no block":    {messages, events(`{"type":"content_block_delta","index":3,"delta":{"text":"a"}}`), "!passing"},
			"a block that is null":    {messages, events(`{"type":"content_block_start","content_block":null}`, `{"type":"content_block_stop","delta":{"a":1}}`, stopFor("end_turn"), stop), "!passing"},
			"null, unstreamed":        {messages, `{"content":[null],"stop_reason":"end_turn"}`, "!passing"},
			"a cut call, unstreamed":  {messages, `{"content":[{"type":"tool_use","name":"f","input":{"a":1}}],"stop_reason":"max_tokens"}`, "length"},
			"calls with one index":    {chat, events(fragment(`{"id":"a","function":{"name":"f","arguments":"{}"}}`), fragment(`{"id":"b","function":{"name":"f","arguments":"{}"}}`), "[DONE]"), "f{} f{}"},
			"calls with no id":        {chat, events(fragment(`{"function":{"name":"f","arguments":"{}"}},{"function":{"name":"f","arguments":"{}"}}`), "[DONE]"), "f{} f{}"},
			"interleaved calls":       {chat, events(fragment(`{"index":0,"function":{"name":"f","arguments":"{"}},{"index":1,"function":{"name":"g","arguments":"{}"}}`), fragment(`{"index":0,"function":{"arguments":"}"}}`), "[DONE]"), "f{} g{}"},
			"arguments as an object":  {chat, events(fragment(`{"function":{"name":"f","arguments":{"a": 1}}}`), "[DONE]"), `f{"a": 1}`},
			"arguments not UTF-8":     {chat, events(fragment(`{"function":{"name":"f","arguments":"{\"a\":\"`+"\xff"+`\"}"}}`), "[DONE]"), "!passing"},
			"done in mid-call":        {chat, events(fragment(`{"function":{"name":"f","arguments":"{\"a"}}`), "[DONE]"), "length"},
			"done before arguments":   {chat, events(fragment(`{"function":{"name":"f","arguments":""}}`), "[DONE]"), "length"},
			"a refusal with stop":     {chat, events(`{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`), "No. refusal"},
			"content in parts":        {chat, `{"choices":[{"message":{"content":[{"type":"text","text":"Hi"}]},"finish_reason":"stop"}]}`, "Hi"},
			"a finish of error":       {chat, events(`{"choices":[{"delta":{},"finish_reason":"error"}]}`, "[DONE]"), "!passing"},
			"a refusal part":          {responses, `{"status":"completed","output":[{"type":"message","content":[{"type":"refusal","refusal":"No."}]}]}`, "No. refusal"},
			"cancelled":               {responses, `{"status":"cancelled"}`, "cancelled"},
			"failed":                  {responses, events(`{"type":"response.failed","response":{"error":{"code":"server_error"}}}`), "!passing"},
			"a flat error":            {responses, events(`{"type":"error","code":"insufficient_quota"}`), "!quota"},
			"an item never done":      {responses, events(`{"type":"response.output_item.added","item":`+callItem+`}`, `{"type":"response.completed"}`), "length"},
			"items only at the end":   {responses, events(`{"type":"response.completed","response":{"output":[` + callItem + `]}}`), "f{}"},
			"items only in the event": {responses, events(`{"type":"response.output_item.done","item":`+callItem+`}`, `{"type":"response.completed"}`), "f{}"},
		}
		for name, c := range cases {
			reply, err := c.api.reading(func() io.Reader { return strings.NewReader(c.body) }).Reply(t.Context(), hello(), ignore)
			words := []string{reply.Content.Text()}
			for _, call := range reply.Content.Calls() {
				words = append(words, call.Tool+call.Args)
			}
			reply.Content = nil
			if got := strings.TrimSpace(strings.Join(append(words, outline(t, reply, err)), " ")); got != c.want {
				t.Errorf("%s: got %q, want %q (%v)", name, got, c.want, err)
			}
		}
	})
}

func TestAnImpossibleCountMakesUsageUnknown(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := a.playback(api.model)
		for input, known := range map[int64]bool{30: true, -1: false, math.MaxInt64: false} {
			body := a.streamOf(t, runtime.Reply{Content: eventlog.Text("Hi"), Usage: &eventlog.Usage{Input: input, Output: 7}})
			if h := server.play(t, hello(), bytes.NewReader(body)); h.Reply.Content.Text() != "Hi" || (h.Reply.Usage != nil) != known {
				t.Errorf("with %d tokens in, got %+v and the usage %+v", input, h, h.Reply.Usage)
			}
		}
	})
}

func TestOpenRoutersClaudeSignatureGoesStale(t *testing.T) {
	eachClient(t, func(t *testing.T) {
		exchanges := load(t, "openai-chat/fantasy/TestOpenRouterThinking__anthropic__thinking-streaming.yaml")
		request := hello()
		turn(t, chat.model(setup{url: serve(t, exchanges[0].ServeHTTP)}), &request)
		wantIn(t, sent(t, chat, request, exchanges[1]), `"signature"`)
		request.Stale = len(request.Messages)
		wantNotIn(t, sent(t, chat, request, exchanges[1]), "reasoning")
	})
}
