package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentlog/agentlog/internal/traffic"
	"github.com/agentlog/agentlog/internal/traffic/stream"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/anthropic"
	"github.com/agentlog/agentlog/internal/wire/cassette"
	"github.com/agentlog/agentlog/internal/wire/chat"
	"github.com/agentlog/agentlog/internal/wire/openai"
	"github.com/agentlog/agentlog/internal/wire/responses"
)

func assemble(api traffic.API, body []byte) (wire.Reply, error) {
	return wire.ReadReply(bytes.NewReader(body), map[traffic.API]wire.Assembler{
		traffic.Messages:  anthropic.NewAssembler(nil),
		traffic.Chat:      chat.NewAssembler(nil),
		traffic.Responses: responses.NewAssembler(nil, openai.Params{}),
	}[api])
}

// asJSON makes strings that hold JSON equal if their values are.
var asJSON = cmpopts.AcyclicTransformer("JSON", func(text string) string {
	if value := jsontext.Value(text); value.Canonicalize() == nil {
		return string(value)
	}
	return text
})

func events(t *testing.T, api traffic.API, body jsontext.Value) []byte {
	t.Helper()
	written, err := stream.Events(traffic.Request{API: api, Body: jsontext.Value(`{"stream_options":{"include_usage":true}}`)}, body)
	if err != nil {
		t.Fatal(err)
	}
	return written
}

func TestBothDirectionsAgreeWithTheAssemblersOnRecordedExchanges(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of recorded exchanges")
	}
	all, err := cassette.All(filepath.Join(shared, "wire"))
	if err != nil {
		t.Fatal(err)
	}
	compared := 0
	for _, e := range all {
		folder, _, _ := strings.Cut(e.File, "/")
		api := traffic.API(folder)
		if e.Status != http.StatusOK {
			continue
		}
		want, wantErr := assemble(api, []byte(e.Body))
		body, err := stream.Collect(api, strings.NewReader(e.Body))
		if wantErr != nil {
			if _, again := assemble(api, body); err == nil && again == nil {
				t.Errorf("%s: collected a whole reply, where the assembler says %v", e.File, wantErr)
			}
			continue
		}
		if err != nil {
			t.Errorf("%s: %v", e.File, err)
			continue
		}
		compared++
		written := events(t, api, body)
		for form, data := range map[string][]byte{"collected": body, "written": written} {
			got, err := assemble(api, data)
			if diff := cmp.Diff(want, got, asJSON); err != nil || diff != "" {
				t.Errorf("%s, %s: %v\n%s", e.File, form, err, diff)
			}
		}
		again, err := stream.Collect(api, bytes.NewReader(written))
		if diff := cmp.Diff(members(t, body), members(t, again)); err != nil || diff != "" {
			t.Errorf("%s changes when it is written and collected again: %v\n%s", e.File, err, diff)
		}
	}
	if compared < 100 {
		t.Errorf("compared only %d replies", compared)
	}
}

// members decodes a body, less its members that are null or empty, and the index that some servers give a call.
func members(t *testing.T, body []byte) any {
	t.Helper()
	value, err := wire.Decode[any](body)
	if err != nil {
		t.Fatal(err)
	}
	var prune func(any)
	prune = func(value any) {
		list, _ := value.([]any)
		for _, item := range list {
			prune(item)
		}
		object, _ := value.(map[string]any)
		for name, member := range object {
			if prune(member); member == nil || fmt.Sprint(member) == "[]" || name == "index" && object["function"] != nil {
				delete(object, name)
			}
		}
	}
	prune(value)
	return value
}

func sse(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// streams have fields and kinds of block that no API has today.
var streams = []struct {
	api          traffic.API
	stream, want string
}{
	{traffic.Messages, sse(
		`{"type":"message_start","message":{"id":"m","novel":1,"content":[],"usage":{"input_tokens":5,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"","novel":2}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a\ud83d"}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"\ude00"}}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"song","notes":""}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"song_delta","notes":"do"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"song_delta","notes":"re"}}`,
		`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"n\":"}}`,
		`{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"1}"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":9}}`,
		`{"type":"message_stop"}`,
	), `{"id":"m","novel":1,"stop_reason":"tool_use","usage":{"input_tokens":5,"output_tokens":9},"content":[
		{"type":"text","text":"a😀","novel":2},{"type":"song","notes":"dore"},{"type":"tool_use","id":"c","name":"f","input":{"n":1}}]}`},
	{traffic.Responses, sse(
		`{"type":"response.created","response":{"id":"r","status":"in_progress"}}`,
		`{"type":"response.output_item.done","item":{"type":"song","content":7}}`,
		`{"type":"response.output_item.done","item":{"type":"custom_tool_call","input":"ls"}}`,
		`{"type":"response.completed","response":{"id":"r","novel":1}}`,
	), `{"id":"r","novel":1,"status":"completed","output":[{"type":"song","content":7},{"type":"custom_tool_call","input":"ls"}]}`},
	{traffic.Chat, sse(
		`{"id":"c","novel":1,"choices":[{"index":1,"delta":{"role":"assistant","content":"x","song":{"notes":"do"}}}]}`,
		`{"id":"c","choices":[{"index":1,"delta":{"role":"assistant","content":"y","song":{"notes":"re"}},"finish_reason":"stop"}]}`,
		`{"id":"c","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"id":"a","novel":2,"function":{"name":"f","arguments":"{"}}]}}]}`,
		`{"id":"c","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":"}"}}]},"finish_reason":"tool_calls"}]}`,
		`{"id":"c","choices":[],"usage":{"prompt_tokens":3}}`,
		`[DONE]`,
	), `{"id":"c","object":"chat.completion","novel":1,"usage":{"prompt_tokens":3},"choices":[
		{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant",
			"tool_calls":[{"id":"a","type":"function","novel":2,"function":{"name":"f","arguments":"{}"}}]}},
		{"index":1,"finish_reason":"stop","message":{"role":"assistant","content":"xy","song":{"notes":"dore"}}}]}`},
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func TestUnknownFieldsAreKeptAndNothingIsReadAfterTheEnd(t *testing.T) {
	beyond := readFunc(func([]byte) (int, error) {
		t.Error("read beyond the end of the reply")
		return 0, io.EOF
	})
	for _, c := range streams {
		for _, form := range []string{c.stream, c.want, string(events(t, c.api, jsontext.Value(c.want)))} {
			got, err := stream.Collect(c.api, io.MultiReader(iotest.OneByteReader(strings.NewReader(form)), beyond))
			if diff := cmp.Diff(members(t, []byte(c.want)), members(t, got)); err != nil || diff != "" {
				t.Errorf("%s: %v\n%s", c.api, err, diff)
			}
		}
	}
}

func TestAStreamThatBreaksOffGivesWhatHadCome(t *testing.T) {
	for api, start := range map[traffic.API]string{
		traffic.Messages: sse(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"so far"}}`),
		traffic.Responses: sse(`{"type":"response.output_item.added","output_index":0,"item":{"type":"message"}}`,
			`{"type":"response.output_text.delta","output_index":0,"delta":"so far"}`),
		traffic.Chat: sse(`{"choices":[{"delta":{"content":"so far"}}]}`),
	} {
		body, err := stream.Collect(api, strings.NewReader(start))
		if !errors.Is(err, wire.ErrIncomplete) || !strings.Contains(string(body), "so far") {
			t.Errorf("%s: got %s, %v", api, body, err)
		}
		body, err = stream.Collect(api, strings.NewReader(start+sse(`{"type":"error","error":{"message":"overloaded"}}`)))
		if err == nil || !strings.Contains(err.Error(), "overloaded") || !strings.Contains(string(body), "so far") {
			t.Errorf("%s: got %s, %v", api, body, err)
		}
	}
}

func FuzzWhatIsCollectedIsJSONAndCanBeWritten(f *testing.F) {
	for _, c := range streams {
		f.Add(c.stream)
		f.Add(c.want)
	}
	f.Add(sse(`{"type":"content_block_start","content_block":null}`, `{"type":"content_block_delta"}`, `{"choices":[null,1]}`))
	f.Fuzz(func(t *testing.T, text string) {
		for _, api := range []traffic.API{traffic.Messages, traffic.Responses, traffic.Chat} {
			body, err := stream.Collect(api, strings.NewReader(text))
			if body == nil && err != nil {
				continue
			}
			if !wire.IsJSON(string(body)) {
				t.Fatalf("%s: collected %q", api, body)
			}
			events(t, api, body)
		}
	})
}
