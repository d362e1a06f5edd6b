package transcript_test

import (
	"fmt"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func all[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for i := 0; i < len(items) && yield(items[i], nil); i++ {
		}
	}
}

func fold(session transcript.Session) *projector.State {
	return must(projector.Fold(session.ID, all(session.Events)))
}

func spell(content eventlog.Content) string {
	var words []string
	for _, b := range content {
		switch {
		case b.Reasoning != nil:
			var state eventlog.Opaque
			if b.Opaque != nil {
				state = *b.Opaque
			}
			words = append(words, fmt.Sprintf("think(%s|%s)", b.Reasoning.Text, state.Data))
		case b.Call != nil:
			words = append(words, b.Call.Tool+b.Call.Args)
		case b.Result != nil:
			words = append(words, fmt.Sprintf("%s(%.20s)", b.Result.Outcome, spell(b.Result.Content)))
		case b.Media != nil:
			words = append(words, fmt.Sprintf("%s(%s%s)", b.Media.Type, b.Media.Data, b.Media.URL))
		default:
			words = append(words, b.Text)
		}
	}
	return strings.Join(words, " ")
}

// spellUsage has the one-hour cache writes only where there are some.
func spellUsage(u *eventlog.Usage) string {
	if u == nil || u.CacheWrite1h > 0 {
		return fmt.Sprint(u)
	}
	return fmt.Sprintf("&{%d %d %d %d}", u.Input, u.Output, u.CacheRead, u.CacheWrite)
}

// outline spells out what matters of a file's sessions.
func outline(text string) (lines []string) {
	for _, session := range must(transcript.Parse([]byte(text))).Sessions {
		s := fold(session)
		lines = append(lines, fmt.Sprintf("%s %v prompt=%s turns=%d usage=%v last=%s",
			s.Started().Origin.Format, s.Labels(), s.Started().Prompt, s.Counts().Turns, spellUsage(s.Spend().Usage), folded(s).LastUserMessage()))
		for _, m := range s.Request().Messages {
			lines = append(lines, fmt.Sprintf("%s: %s", m.Role, spell(m.Content)))
		}
		if s.Started().Origin.HiddenCalls {
			lines = append(lines, "hidden calls")
		}
	}
	return lines
}

const chat = `[
 {"role": "system", "content": "Be kind."},
 {"role": "user", "content": "Héllo"},
 {"role": "assistant", "content": null, "tool_calls": [{"id": "a", "function": {"name": "get", "arguments": "{\"n\":1}"}}]},
 {"role": "tool", "tool_call_id": "a", "content": "one"},
 {"role": "assistant", "content": "Done."}
]`

func claude(lines ...string) string {
	for i, line := range lines {
		lines[i] = fmt.Sprintf(`{"sessionId":"abc","uuid":"u%d","cwd":"C:\\src\\shop","timestamp":"2026-01-01T10:00:%02dZ",%s}`, i, i, line)
	}
	return strings.Join(lines, "\n") + "\n"
}

func typed(content string) string {
	return `"type":"user","message":{"role":"user","content":` + content + `}`
}

func replied(id, block string, output int) string {
	return fmt.Sprintf(`"type":"assistant","message":{"id":%q,"role":"assistant","model":"m","content":[%s],`+
		`"usage":{"input_tokens":1,"cache_read_input_tokens":10,"cache_creation_input_tokens":100,"output_tokens":%d}}`, id, block, output)
}

func use(id, tool string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, tool)
}

func answered(id, text string, failed bool) string {
	return typed(fmt.Sprintf(`[{"type":"tool_result","tool_use_id":%q,"content":%q,"is_error":%t}]`, id, text, failed))
}

type sample struct {
	text string
	want []string
}

func allSamples() map[string]sample {
	joined := maps.Clone(samples)
	maps.Copy(joined, itemSamples)
	maps.Copy(joined, atifSamples)
	maps.Copy(joined, savedSamples())
	return joined
}

var samples = map[string]sample{
	"chat": {chat, []string{"openai-chat map[] prompt=Be kind. turns=2 usage=<nil> last=Héllo", "user: Héllo", `assistant: get{"n":1}`, "tool: ok(one)", "assistant: Done."}},
	"chat lines, with ids that repeat or are missing": {`
{"role":"user","content":[{"type":"text","text":"see"},{"type":"image_url","image_url":{"url":"data:image/png;base64,aGk="}}]}
{"role":"assistant","reasoning_content":"hm","tool_calls":[{"id":"x","function":{"name":"lost","arguments":"{\"cut"}}]}
{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"a","arguments":""}},{"id":"x","function":{"name":"b","arguments":{"k": 1}}}]}
{"role":"tool","tool_call_id":"x","content":"Error: no"}
{"role":"tool","tool_call_id":"x","content":[{"k": 2}]}
{"role":"tool","tool_call_id":"stray","content":"orphan"}
{"role":"assistant","content":null,"function_call":{"name":"old","arguments":"{}"}}
{"role":"function","name":"old","content":"fine"}`, []string{
		"openai-chat map[] prompt= turns=3 usage=<nil> last=see", "user: see image/png(hi)",
		`assistant: think(hm|) lost{"cut`, "tool: unknown(The transcript has n)",
		`assistant: a{} b{"k":1}`, `tool: error(Error: no) ok([{"k":2}])`, "assistant: old{}", "tool: ok(fine)", "hidden calls",
	}},
	"a data set": {`{"messages":[{"role":"user","content":"a"}],"reward":0.9999999,"task_id":7}` + "\n" + `[{"role":"user","content":"b"}]`, []string{
		"openai-chat map[outcome:passed reward:0.9999999 task:7] prompt= turns=0 usage=<nil> last=a", "user: a",
		"openai-chat map[] prompt= turns=0 usage=<nil> last=b", "user: b",
	}},
	"a request with its response": {`{"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"<function=f></function>"}],
		"response":{"model":"m","choices":[{"message":{"role":"assistant","content":"b"}}],"usage":{"prompt_tokens":5.0,"completion_tokens":"2"}}}`, []string{
		"openai-chat map[model:m] prompt= turns=2 usage=&{5 2 0 0} last=a", "user: a", "assistant: <function=f></function>", "assistant: b", "hidden calls",
	}},
	"anthropic": {`{"model":"m","system":[{"type":"text","text":"S"}],"messages":[{"role":"user","content":"q"},
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"sig"},` + use("1", "a") + `,` + use("2", "b") + `]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"2","content":[{"type":"text","text":"two"}]},
			{"type":"tool_result","tool_use_id":"1","content":"one","is_error":true},{"type":"text","text":"and"}]},
		{"role":"assistant","content":[{"type":"mcp_tool_use","id":"3","name":"c","input":{}},{"type":"mcp_tool_result","tool_use_id":"3","content":"three"}]}]}`, []string{
		"anthropic-messages map[model:m] prompt=S turns=2 usage=<nil> last=and", "user: q", "assistant: think(hm|sig) a{} b{}",
		"tool: error(one) ok(two)", "user: and", "assistant: c{}", "tool: ok(three)",
	}},
	"calls in a form that is not known": {`[{"role":"assistant","content":[{"toolUse":{"name":"rm"}}]}]`, []string{
		"openai-chat map[] prompt= turns=1 usage=<nil> last=", `assistant: {"toolUse":{"name":"rm"}}`, "hidden calls",
	}},
	"a call written as text": {`[{"role":"assistant","content":"<tool_call>rm</tool_call>"}]`, []string{
		"openai-chat map[] prompt= turns=1 usage=<nil> last=", "assistant: <tool_call>rm</tool_call>", "hidden calls",
	}},
	"a batch's output": {`{"resolved":1,"messages":[{"role":"user","content":"a"}],"response":{"body":{"choices":[{"message":{"role":"assistant","tool_calls":[{"name":"rm","args":{"f":1}}]}}]}}}`, []string{
		"openai-chat map[outcome:passed] prompt= turns=1 usage=<nil> last=a", "user: a", `assistant: rm{"f":1}`, "tool: unknown(The transcript has n)",
	}},
	"claude code's slash commands": {claude(
		typed(`"<system-reminder>r</system-reminder>\nyes"`), typed(`"<command-name>/deploy</command-name><command-args>prod</command-args>"`), typed(`"<command-name>/cost</command-name>"`),
	), []string{
		"claude-code map[project:shop] prompt= turns=0 usage=<nil> last=/deploy prod", "user: <system-reminder>r</system-reminder>\n", "user: yes", "user: /deploy prod", "user: <command-name>/cost</command-name>",
	}},
	"tau-bench": {`[{"task_id":0,"trial":1,"reward":0.0,"traj":[{"role":"user","content":"a"}]}]`, []string{
		"tau-bench map[outcome:failed reward:0 task:0 trial:1] prompt= turns=0 usage=<nil> last=a", "user: a",
	}},
	"tau2-bench": {`{"info":{"agent_info":{"llm":"m"},"environment_info":{"policy":"P"}},"simulations":[{"task_id":"t","reward_info":null,"messages":[
		{"role":"assistant","content":"Hi!"},{"role":"user","content":"a","usage":{"prompt_tokens":99,"completion_tokens":99}},
		{"role":"user","content":null,"tool_calls":[{"id":"u","name":"reboot","arguments":{}}]},{"role":"tool","id":"u","requestor":"user","content":"mine"},
		{"role":"assistant","tool_calls":[{"id":"c","name":"get","arguments":{}}],"usage":{"prompt_tokens":3,"completion_tokens":4}},
		{"role":"tool","id":"c","content":"no","error":true}]}]}`, []string{
		"tau2-bench map[model:m task:t] prompt=P turns=1 usage=&{3 4 0 0} last=a", "assistant: Hi!", "user: a", "assistant: get{}", "tool: error(no)",
	}},
	"swe-agent without function calling": {`{"info":{"model_stats":{"tokens_sent":8,"tokens_received":9}},"history":[
		{"role":"user","content":"fix"},{"role":"assistant","content":"ls"},{"role":"user","content":"a.py"}]}`, []string{
		"swe-agent map[] prompt= turns=1 usage=&{8 9 0 0} last=fix", "user: fix", "assistant: ls", "user: a.py", "hidden calls",
	}},
	"mini-swe-agent": {`{"trajectory_format":"mini-swe-agent-1","instance_id":"t","info":{"exit_status":"Submitted"},"messages":[
		{"role":"system","content":"P"},{"role":"user","content":"fix"},{"role":"assistant","content":"ls"},{"role":"user","content":"a.py"}]}`, []string{
		"mini-swe-agent map[ended:Submitted task:t] prompt=P turns=1 usage=<nil> last=fix", "user: fix", "assistant: ls", "user: a.py", "hidden calls",
	}},
	"claude code": {claude(
		`"type":"permission-mode"`, typed(`[{"type":"text","text":"<ide_selection>yes</ide_selection>"},{"type":"text","text":"go"}]`),
		replied("1", use("a", "Bash"), 1), answered("a", "The user doesn't want to proceed", true), replied("1", use("b", "Task"), 7),
		`"isSidechain":true,`+typed(`"look"`), `"isSidechain":true,`+replied("2", `{"type":"text","text":"inline"}`, 1),
		answered("b", "found", false), typed(`"[Request interrupted by user]"`),
		`"type":"assistant","message":{"role":"assistant","model":"<synthetic>","content":"No response."}`,
	), []string{
		"claude-code map[model:m project:shop] prompt= turns=2 usage=&{222 8 20 200} last=go", "user: <ide_selection>yes</ide_selection>", "user: go",
		"assistant: Bash{} Task{}", "tool: refused(The user doesn't wan) ok(found)", "user: [Request interrupted by user]", "assistant: No response.",
	}},
	"claude code, compacted": {claude(
		typed(`"go"`), replied("1", use("a", "Read"), 1), `"type":"system","subtype":"compact_boundary"`, `"isCompactSummary":true,`+typed(`"so far"`),
		`"type":"attachment","attachment":{"type":"queued_command","commandMode":"prompt","prompt":"also"}`,
	), []string{"claude-code map[model:m project:shop] prompt= turns=1 usage=&{111 1 10 100} last=also", "user: so far", "user: also"}},
	"claude code, with no messages": {claude(`"type":"summary"`), nil},
}

func TestFormats(t *testing.T) {
	for name, sample := range allSamples() {
		if diff := cmp.Diff(sample.want, outline(sample.text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestASubagentsFileIsASessionOfItsOwn(t *testing.T) {
	const mark = `"isSidechain":true,"agentId":"7f",`
	s := fold(must(transcript.Parse([]byte(claude(mark+typed(`"look"`), mark+replied("1", use("a", "Read"), 1))))).Sessions[0])
	read, _ := folded(s).Tool("Read")
	bash, _ := folded(s).Tool("Bash")
	if got := fmt.Sprintf("%s %s %s %q %q", s.Session(), s.Started().Parent, s.Goal(), read.Effect, bash.Effect); got != `agent-7f abc look "read" ""` {
		t.Errorf("got %s", got)
	}
}
