package transcript_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/transcript"
)

func apiList(more bool, items string) string {
	return fmt.Sprintf(`{"object":"list","data":[%s],"has_more":%t}`, items, more)
}

func listedText(role, text string) string {
	return fmt.Sprintf(`{"type":"message","role":%q,"content":[{"type":"input_text","text":%q}]}`, role, text)
}

const (
	listedCall   = `{"type":"function_call","call_id":"c","name":"get","arguments":"{}"}`
	listedResult = `{"type":"function_call_output","call_id":"c","output":"one"}`
)

var rowSamples = map[string]sample{
	"rows of two conversations": {`[
{"id":1,"conversation_id":7,"role":"user","content":"a","tool_calls":"","tool_call_id":null,"prompt_tokens":null,"completion_tokens":null},
{"id":2,"conversation_id":8,"role":"user","content":"b","tool_calls":"[]","tool_call_id":""},
{"id":3,"conversation_id":7,"role":"assistant","content":null,"tool_calls":"[{\"id\":\"c\",\"function\":{\"name\":\"get\",\"arguments\":\"{}\"}}]","prompt_tokens":5,"completion_tokens":2},
{"id":4,"conversation_id":8,"role":"assistant","content":"[{\"type\":\"tool_use\",\"id\":\"c\",\"name\":\"put\",\"input\":{}}]","tool_calls":"null","function_call":"","usage":"{\"input_tokens\":3,\"output_tokens\":1}"},
{"id":5,"conversation_id":7,"role":"tool","content":"one","tool_calls":null,"tool_call_id":""},
{"id":6,"conversation_id":null,"role":"user","content":"[1]","tool_calls":null}]`, []string{
		"openai-chat map[conversation:7] prompt= turns=1 usage=" + usageOf(5, 2, 0, 0) + " last=a", "user: a", "assistant: get{}", "tool: ok(one)",
		"anthropic-messages map[conversation:8] prompt= turns=1 usage=" + usageOf(3, 1, 0, 0) + " last=b", "user: b", "assistant: put{}", "tool: unknown(The transcript has n)",
		"openai-chat map[] prompt= turns=0 usage=<nil> last=[1]", "user: [1]",
	}},
	"rows, newest first": {jsonLines(
		`{"sessionId":"s","role":"user","content":"c","created_at":"2026-01-01 10:00:01"}`,
		`{"sessionId":"s","role":"assistant","content":"b","created_at":"2026-01-01 10:00:00"}`,
		`{"sessionId":"s","role":"user","content":"a","created_at":"2026-01-01 10:00:00"}`,
	), []string{"openai-chat map[conversation:s] prompt= turns=1 usage=<nil> last=c", "user: a", "assistant: b", "user: c"}},
	"a list of items, oldest first": {apiList(false, listedText("user", "a")+","+listedCall+","+listedResult+","+listedText("user", "b")), []string{
		"openai-responses map[] prompt= turns=1 usage=<nil> last=b", "user: a", "assistant: get{}", "tool: ok(one)", "user: b",
	}},
	"a list of items, newest first, in two pages": {jsonLines(apiList(true, listedText("user", "b")+","+listedResult), apiList(false, listedCall+","+listedText("user", "a"))), []string{
		"openai-responses map[] prompt= turns=1 usage=<nil> last=b", "user: a", "assistant: get{}", "tool: ok(one)", "user: b",
	}},
	"a list of items that does not show its order": {apiList(false, listedText("user", "c")+","+listedText("assistant", "b")+","+listedText("user", "a")), []string{
		"openai-responses map[] prompt= turns=1 usage=<nil> last=c", "user: a", "assistant: b", "user: c",
	}},
	"a list of chat messages": {apiList(false, `{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}`), []string{
		"openai-chat map[] prompt= turns=1 usage=<nil> last=c", "user: a", "assistant: b", "user: c",
	}},
	"a list of a thread's messages": {apiList(false,
		`{"object":"thread.message","thread_id":"t","created_at":1767261601,"role":"assistant","content":[{"type":"text","text":{"value":"b"}}]},
		{"object":"thread.message","thread_id":"t","created_at":1767261600,"role":"user","content":[{"type":"text","text":{"value":"a"}}]}`), []string{
		"openai-chat map[conversation:t] prompt= turns=1 usage=<nil> last=a", "user: a", "assistant: b", "hidden calls",
	}},
	"eino": {`[{"role":"user","content":"","user_input_multi_content":[{"type":"text","text":"see"},{"type":"image_url","image":{"base64data":"aGk=","mime_type":"image/png"}}]},
		{"role":"assistant","content":"b","assistant_output_multi_content":[{"type":"text","text":"b"}],"tool_calls":[{"index":0,"id":"c","type":"function","function":{"name":"get"}}],
		"response_meta":{"finish_reason":"tool_calls","usage":{"prompt_tokens":9,"prompt_token_details":{"cached_tokens":4,"cache_write_tokens":1},"completion_tokens":2}}},
		{"role":"tool","content":"one","tool_call_id":"c","tool_name":"get"}]`, []string{
		"openai-chat map[] prompt= turns=1 usage=" + usageOf(9, 2, 4, 1) + " last=see", "user: see image/png(hi)", "assistant: b get{}", "tool: ok(one)",
	}},
	"eino's agentic messages": {`[{"role":"user","content_blocks":[{"type":"user_input_text","user_input_text":{"text":"a"}}]},
		{"role":"assistant","content_blocks":[{"type":"reasoning","reasoning":{"text":"hm"}},{"type":"function_tool_call","function_tool_call":{"call_id":"c","name":"get","arguments":"{}"}}],
		"response_meta":{"token_usage":{"prompt_tokens":9,"completion_tokens":2}}},
		{"role":"user","content_blocks":[{"type":"function_tool_result","function_tool_result":{"call_id":"c","content":[{"type":"text","text":{"text":"one"}}]}}]}]`, []string{
		"openai-chat map[] prompt= turns=1 usage=" + usageOf(9, 2, 0, 0) + " last=a", "user: a", "assistant: think(hm|) get{}", "tool: ok(one)",
	}},
}

func TestTimesAndUsageThatAnEarlierImportLackedSupersedeIt(t *testing.T) {
	const bare = `[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"},{"role":"assistant","content":"d"}]`
	for _, more := range []string{
		`"session_id":1,"created_at":"2026-01-01 10:00:00",`, `"response_meta":{"usage":{"prompt_tokens":9,"completion_tokens":2}},`,
	} {
		log, fuller := logtest.Open(t), strings.ReplaceAll(bare, `{"role"`, "{"+more+`"role"`)
		id := must(importText(t, log, bare)).ID
		for _, want := range []transcript.Change{transcript.Extended, transcript.Present} {
			if got := must(importText(t, log, fuller)); got.ID != id+"~2" || got.Change != want {
				t.Errorf("with %s: got %v, want it %s", more, got, want)
			}
		}
	}
}
