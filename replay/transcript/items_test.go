package transcript_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

func codex(lines ...string) string {
	for i, line := range lines {
		lines[i] = fmt.Sprintf(`{"timestamp":"2026-01-01T10:00:%02dZ",%s}`, i, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

const (
	codexHeader  = `"type":"session_meta","payload":{"id":"t1","cwd":"/src/shop","cli_version":"0.1","source":"cli","base_instructions":{"text":"P"}}`
	codexContext = `"type":"turn_context","payload":{"model":"m"}`
)

func codexItem(fields string) string { return `"type":"response_item","payload":{` + fields + `}` }

func codexEvent(fields string) string { return `"type":"event_msg","payload":{` + fields + `}` }

func codexTask(id string) string { return codexEvent(`"type":"task_started","turn_id":"` + id + `"`) }

func codexSays(role, text string) string {
	return codexItem(fmt.Sprintf(`"type":"message","role":%q,"content":[{"type":"input_text","text":%q}]`, role, text))
}

func codexCall(id string) string {
	return codexItem(`"type":"function_call","name":"shell","arguments":"{}","call_id":"` + id + `"`)
}

func codexOutput(id, text string) string {
	return codexItem(fmt.Sprintf(`"type":"function_call_output","call_id":%q,"output":%q`, id, text))
}

func codexCount(total, last int) string {
	return codexEvent(fmt.Sprintf(`"type":"token_count","info":{"total_token_usage":{"input_tokens":%d,"output_tokens":0},`+
		`"last_token_usage":{"input_tokens":%d,"cached_input_tokens":1,"output_tokens":0}}`, total, last))
}

var itemSamples = map[string]sample{
	"codex": {codex(
		codexHeader, codexSays("developer", "rules"), codexSays("user", "<environment_context>x</environment_context>"), codexContext,
		codexSays("user", "go"), codexEvent(`"type":"user_message","message":"go"`),
		codexItem(`"type":"reasoning","summary":[{"type":"summary_text","text":"hm"}],"content":null,"encrypted_content":"gA"`),
		codexCall("a"), codexCall("b"), codexCall("c"), codexCall("d"), codexCount(5, 5),
		codexOutput("a", `{"metadata":{"exit_code":2}}`), codexOutput("b", "Wall time: 1\nProcess exited with code 1\nOutput:"),
		codexOutput("c", "Exit code: 0\nOutput:\nProcess exited with code 1"), codexOutput("d", "exec command rejected by user"),
		codexItem(`"type":"custom_tool_call","call_id":"e","name":"apply_patch","input":"*** Begin Patch\n*** Delete File: a b\n"`),
		codexSays("user", "<turn_aborted></turn_aborted>"),
	), []string{
		"codex map[model:m project:shop] prompt=P turns=2 usage=&{5 0 1 0} last=go", "system: rules", "user: <environment_context>x</environment_context>", "user: go",
		"assistant: think(hm|gA) shell{} shell{} shell{} shell{}",
		"tool: error({\"metadata\":{\"exit_c) error(Wall time: 1\nProcess) ok(Exit code: 0\nOutput:) refused(exec command rejecte)",
		`assistant: apply_patch{"input":"*** Begin Patch\n*** Delete File: a b\n"}`, "tool: unknown(The transcript has n)", "user: <turn_aborted></turn_aborted>",
	}},
	"codex, the first layout": {`{"id":"t0","timestamp":"2025-01-01T00:00:00Z","instructions":"Mine."}
{"record_type":"state"}
{"type":"message","role":"user","content":[{"type":"input_text","text":"go"}]}
{"type":"local_shell_call","call_id":"a","status":"completed","action":{"command":["ls"]}}
{"type":"function_call_output","call_id":"a","output":"x"}`, []string{
		"codex map[] prompt=Mine. turns=1 usage=<nil> last=go", "user: go", `assistant: local_shell{"command":["ls"]}`, "tool: ok(x)",
	}},
	"codex, with a script of literals": {codex(
		codexHeader, codexItem(`"type":"custom_tool_call","call_id":"a","name":"exec","input":"tools.exec_command({cmd: 'ls'})"`),
		codexItem(`"type":"custom_tool_call_output","call_id":"a","output":"x"`),
	), []string{
		"codex map[project:shop] prompt=P turns=1 usage=<nil> last=", `assistant: exec{"input":"tools.exec_command({cmd: 'ls'})"}`, "tool: ok(x)",
	}},
	"codex, compacted, with a script": {codex(
		codexHeader, codexSays("user", "go"), codexItem(`"type":"custom_tool_call","call_id":"a","name":"exec","input":"await tools.rm()"`),
		`"type":"compacted","payload":{"message":"","replacement_history":[{"role":"user","content":"go"},{"type":"compaction","encrypted_content":"gA"}]}`,
	), []string{"codex map[project:shop] prompt=P turns=1 usage=<nil> last=go", "user: go", "hidden calls"}},
	"codex, with its fork and then another session": {codex(
		codexHeader, codexTask("1"), codexSays("assistant", "one"), codexCount(5, 5),
		`"type":"session_meta","payload":{"id":"t2","forked_from_id":"t1"}`, codexHeader, codexTask("1"), codexSays("assistant", "one"), codexCount(5, 5),
		codexTask("2"), codexSays("assistant", "two"), codexCount(12, 7), `"type":"session_meta","payload":{"id":"t3"}`, codexSays("user", "new"),
	), []string{
		"codex map[project:shop] prompt=P turns=2 usage=&{12 0 2 0} last=", "assistant: one", "assistant: two", "codex map[] prompt= turns=0 usage=<nil> last=new", "user: new",
	}},
	"codex, with no items": {codex(codexHeader), nil},
	"responses items": {`[{"role":"developer","content":"P"},
		{"role":"user","content":[{"type":"input_text","text":"see"},{"type":"input_image","image_url":"data:image/png;base64,aGk="}]},
		{"type":"web_search_call","id":"w","status":"failed","action":{"query":"q"}},
		{"type":"mcp_call","id":"m","name":"ask","arguments":"{}","output":"yes","error":null},{"type":"message","role":"assistant","content":"so"},
		{"type":"mcp_approval_request","id":"r","name":"rm","arguments":"{}"}]`, []string{
		"openai-responses map[] prompt=P turns=1 usage=<nil> last=see", "user: see image/png(hi)", `assistant: web_search{"query":"q"} ask{} so`, "tool: error() ok(yes)", "hidden calls",
	}},
	"a responses request with its response": {`{"model":"m","instructions":"P","input":"hi","response":{"output":[{"type":"message","role":"assistant","content":"yo"}],
		"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":2}}}`, []string{
		"openai-responses map[model:m] prompt=P turns=1 usage=&{9 2 4 0} last=hi", "user: hi", "assistant: yo",
	}},
	"a rollout": {`{"responses_create_params":{"input":[],"metadata":{"instance_id":"i","problem_statement":"fix"}},"reward":-0.5,"_ng_task_index":0,"_ng_rollout_index":3,
		"response":{"model":"m","usage":{"input_tokens":9,"output_tokens":2},"output":[{"type":"function_call","call_id":"a","name":"read","arguments":"{}"},
		{"type":"function_call_output","call_id":"a","output":"x"},{"role":"assistant","content":"done"}]}}`, []string{
		"openai-responses map[model:m outcome:failed reward:-0.5 task:i trial:3] prompt= turns=2 usage=&{9 2 0 0} last=fix", "user: fix", "assistant: read{}", "tool: ok(x)", "assistant: done",
	}},
	"chat with a custom tool": {`[{"role":"assistant","tool_calls":[{"id":"a","type":"custom","custom":{"name":"sql","input":"DROP x"}}]}]`, []string{
		"openai-chat map[] prompt= turns=1 usage=<nil> last=", `assistant: sql{"input":"DROP x"}`, "tool: unknown(The transcript has n)",
	}},
}

func TestCodexCountsGoToTheirOwnReplies(t *testing.T) {
	call, output, done, user := codexCall("a"), codexOutput("a", "x"), codexSays("assistant", "done"), codexSays("user", "go")
	first, second, aborted := codexCount(5, 5), codexCount(12, 7), codexEvent(`"type":"turn_aborted"`)
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"before the items":        {[]string{codexContext, first, call, output, codexContext, first, second, done}, "[5 7] 12"},
		"before the outputs":      {[]string{call, first, output, first, done, second}, "[5 7] 12"},
		"after the outputs":       {[]string{call, output, first, done, second}, "[5 7] 12"},
		"after an interruption":   {[]string{done, aborted, user, codexContext, first, done}, "[unknown 5] 5"},
		"with one for a summary":  {[]string{done, first, second, `"type":"compacted","payload":{"message":"s"}`, done, codexCount(15, 3)}, "[5 3] 15"},
		"with one that is absent": {[]string{codexEvent(`"type":"token_count","info":null`), done, first}, "[5] 5"},
	} {
		session := must(transcript.Parse([]byte(codex(append([]string{codexHeader, user}, c.lines...)...)))).Sessions[0]
		var inputs []string
		for _, e := range session.Events {
			if reply, ok := e.Body.(*eventlog.ModelReplied); ok && reply.Usage == nil {
				inputs = append(inputs, "unknown")
			} else if ok {
				inputs = append(inputs, fmt.Sprint(reply.Usage.Input))
			}
		}
		if got := fmt.Sprint(inputs, fold(session).Spend().Usage.Input); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestToolDefinitionsAreKept(t *testing.T) {
	const (
		flat   = `{"type":"function","name":"get","description":"D","parameters":{"type":"object"}}`
		nested = `{"type":"function","function":` + flat + `}`
		said   = `[{"role":"user","content":"a"}]`
	)
	want := []eventlog.ToolDef{{Name: "get", Description: "D", Schema: `{"type":"object"}`}}
	for _, text := range []string{
		`{"messages":` + said + `,"tools":[` + nested + `]}`,
		`{"messages":` + said + `,"functions":[` + flat + `]}`,
		fmt.Sprintf(`{"messages":%s,"tools":%q}`, said, "["+nested+"]"),
		`{"messages":` + said + `,"tools":[{"name":"get","description":"D","input_schema":{"type":"object"}}]}`,
		`{"input":` + said + `,"tools":[{"type":"web_search"},` + flat + `]}`,
		`{"schema_version":"ATIF-v1.5","agent":{"tool_definitions":[` + nested + `]},"steps":[{"source":"user","message":"a"}]}`,
		`{"info":{"environment_info":{"tool_defs":{"get":{"doc":"D","params":{"type":"object"}}}}},"simulations":[{"messages":` + said + `}]}`,
	} {
		if diff := cmp.Diff(want, fold(must(transcript.Parse([]byte(text))).Sessions[0]).Request().Tools); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
