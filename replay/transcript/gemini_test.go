package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

const (
	geminiHeader   = `{"sessionId":"g1","projectHash":"ff","startTime":"2026-01-01T10:00:00Z","kind":"main"}`
	geminiGreeting = "<session_context>\nThis is the Gemini CLI. We are setting up the context for our chat.\n" +
		"- **Workspace Directories:**\n  - /src/shop\n</session_context>"
)

func jsonLines(lines ...string) string { return strings.Join(lines, "\n") + "\n" }

func geminiRecord(id, kind, rest string) string {
	return fmt.Sprintf(`{"id":%q,"timestamp":"2026-01-01T10:00:00Z","type":%q,%s}`, id, kind, rest)
}

func geminiText(id, kind, text string) string {
	return geminiRecord(id, kind, fmt.Sprintf(`"content":[{"text":%q}]`, text))
}

func geminiReply(id, text string, calls ...string) string {
	return geminiRecord(id, "gemini", fmt.Sprintf(`"content":%q,"model":"m","toolCalls":[%s],`+
		`"tokens":{"input":100,"output":2,"cached":40,"thoughts":5,"tool":1,"total":108}`, text, strings.Join(calls, ",")))
}

func geminiResult(id, key, text string) string {
	return fmt.Sprintf(`{"functionResponse":{"id":%q,"name":"t","response":{%q:%q}}}`, id, key, text)
}

func geminiCall(id, status, key, text string) string {
	return fmt.Sprintf(`{"id":%q,"name":"t","args":{},"status":%q,"result":[%s]}`, id, status, geminiResult(id, key, text))
}

func geminiHistory(records ...string) string {
	return `{"$set":{"messages":[` + strings.Join(records, ",") + `]}}`
}

var geminiSamples = map[string]sample{
	"gemini cli": {jsonLines(geminiHeader, geminiHistory(geminiText("0", "user", geminiGreeting)),
		geminiRecord("1", "user", `"content":[{"text":"@a go"},{"text":"<system_note>n</system_note>"}],"displayContent":[{"text":"@a go"}]`),
		geminiReply("2", "On it."), `{"$set":{"lastUpdated":"2026-01-01T10:00:01Z"}}`,
		geminiReply("2", "On it.", geminiCall("a", "success", "output", "Output: Exit Code: 3\nProcess Group PGID: 1"),
			geminiCall("b", "success", "output", "Output: no\nExit Code: 1\nProcess Group PGID: 1"),
			geminiCall("c", "cancelled", "error", "[Operation Cancelled] Reason: User denied execution."),
			geminiCall("d", "error", "error", "Tool execution denied by policy."), geminiCall("e", "error", "error", "File not found"),
			geminiCall("f", "cancelled", "error", "[Operation Cancelled] Reason: Operation cancelled by user")),
		geminiRecord("3", "user", `"content":[`+geminiResult("a", "output", "again")+`]`), geminiText("4", "user", "Please continue."),
		geminiRecord("5", "gemini", `"content":"Done.","model":"m","tokens":null,"thoughts":[{"subject":"S","description":"d"}]`),
	), []string{
		"gemini-cli map[model:m project:shop] prompt= turns=2 usage=" + usageOf(101, 7, 40, 0) + " last=@a go", "user: " + geminiGreeting,
		"user: <system_note>n</system_note>", "user: @a go", "assistant: On it. t{} t{} t{} t{} t{} t{}",
		"tool: ok(Output: Exit Code: 3) error(Output: no\nExit Code) refused([Operation Cancelled) not_run(Tool execution denie) " +
			"error(File not found) unknown([Operation Cancelled)",
		"user: Please continue.", "assistant: think(S\nd|) Done.",
	}},
	"gemini cli, resumed and rewound": {jsonLines(geminiHeader, geminiText("1", "user", "one"), geminiReply("2", "", geminiCall("a", "success", "output", "x")),
		geminiText("3", "user", "two"), geminiReply("4", "2"), `{"$rewindTo":"3"}`, `{"$set":{"sessionId":"g1"}}`,
		geminiHistory(geminiText("1", "user", "one"), geminiReply("2", "", geminiCall("a", "success", "output", "masked")),
			geminiRecord("2_response", "user", `"content":[`+geminiResult("a", "output", "masked")+`]`)),
		geminiText("5", "user", "three"),
	), []string{
		"gemini-cli map[model:m] prompt= turns=2 usage=" + usageOf(202, 14, 80, 0) + " last=three",
		"user: one", "assistant: t{}", "tool: ok(x)", "user: two", "assistant: 2", "user: three",
	}},
	"gemini cli, compacted": {jsonLines(geminiHeader, geminiText("1", "user", "one"), geminiReply("2", "1"),
		geminiHistory(geminiText("3", "user", "<state_snapshot>s</state_snapshot>"), geminiText("4", "user", "one"), geminiText("5", "gemini", "1")),
		geminiHistory(geminiText("3", "user", "<state_snapshot>s</state_snapshot>"), geminiText("4", "user", "one"), geminiText("5", "gemini", "1")),
	), []string{"gemini-cli map[model:m] prompt= turns=1 usage=" + usageOf(101, 7, 40, 0) + " last=one", "user: <state_snapshot>s</state_snapshot> one 1"}},
	"gemini cli, compacted with a line for each copy": {jsonLines(geminiHeader, geminiText("1", "user", "one"), geminiReply("2", "1"),
		geminiText("3", "user", "so far"), geminiText("4", "gemini", "Got it."), geminiText("5", "user", "copy"),
		geminiHistory(geminiText("3", "user", "so far"), geminiText("4", "gemini", "Got it."), geminiText("5", "user", "copy")),
	), []string{"gemini-cli map[model:m] prompt= turns=1 usage=" + usageOf(101, 7, 40, 0) + " last=one", "user: so far Got it. copy"}},
	"gemini cli's older chat file": {`{"sessionId":"g1","projectHash":"ff","messages":[` + strings.Join([]string{
		geminiRecord("1", "user", `"content":"go"`), geminiReply("2", "Looking."), geminiRecord("3", "info", `"content":"An update is out."`),
		geminiRecord("4", "gemini", `"content":"","toolCalls":[{"id":"a","name":"glob","args":{"z":1,"a":2},"status":"success","result":"x"}]`),
		geminiRecord("5", "user", `"content":"/quit"`),
	}, ",") + `]}`, []string{
		"gemini-cli map[model:m] prompt= turns=1 usage=" + usageOf(101, 7, 40, 0) + " last=go", "user: go", `assistant: Looking. glob{"a":2,"z":1}`, "tool: ok(x)", "user: /quit",
	}},
	"gemini cli, started and left": {jsonLines(geminiHeader, geminiHistory(geminiText("0", "user", geminiGreeting))), nil},
	"gemini cli's checkpoint": {fmt.Sprintf(`{"history":[{"role":"user","parts":[{"text":%q}]},{"role":"model","parts":[{"text":"Got it. Thanks for the context!"}]},
		{"role":"user","parts":[{"text":"see @a"},{"text":"\n--- Content from referenced files ---"},{"text":"yes, delete it"}]},
		{"role":"model","parts":[{"functionCall":{"name":"t","args":{}}}]},{"role":"user","parts":[%s]}]}`, geminiGreeting, geminiResult("t-17", "output", "x")), []string{
		"gemini-cli map[project:shop] prompt= turns=1 usage=<nil> last=see @a", "user: " + geminiGreeting, "assistant: Got it. Thanks for the context!",
		"user: \n--- Content from referenced files --- yes, delete it", "user: see @a", "assistant: t{}", "tool: ok(x)",
	}},
	"gemini contents": {`{"systemInstruction":{"parts":[{"text":"S"}]},"tools":[{"functionDeclarations":[{"name":"a","parameters":{"type":"OBJECT","properties":{}}}]}],
		"contents":[{"parts":[{"text":"q"},{"inlineData":{"mimeType":"image/png","data":"aGk="}}]},
		{"role":"model","parts":[{"text":"hm","thought":true},{"functionCall":{"name":"a","args":{"n":1.0,"k":2}},"thoughtSignature":"c2ln"},{"functionCall":{"name":"b"}}]},
		{"role":"user","parts":[{"functionResponse":{"name":"b","response":{"error":"no"}}},{"functionResponse":{"name":"a","response":{"y":1,"x":2}}}]}],
		"response":{"modelVersion":"m","candidates":[{"content":{"role":"model","parts":[{"executableCode":{"code":"1"}},{"codeExecutionResult":{"outcome":"OUTCOME_OK","output":"1"}}]}}],
		"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":2,"thoughtsTokenCount":3,"cachedContentTokenCount":4}}}`, []string{
		"gemini-contents map[model:m] prompt=S turns=2 usage=" + usageOf(10, 5, 4, 0) + " last=q", "user: q image/png(hi)", `assistant: think(hm|) a{"k":2,"n":1} b{}`,
		`tool: ok({"x":2,"y":1}) error(no)`, `assistant: code_execution{"input":"1"}`, "tool: ok(1)",
	}},
	"gemini contents from an sdk, streamed": {`{"model":"models/m","contents":"q","config":{"system_instruction":"S","tools":null},"response":[
		{"candidates":[{"content":{"role":"model","parts":[{"text":"He","function_call":null,"thought":null}]}}],"usage_metadata":{"prompt_token_count":10}},
		{"candidates":[{"content":{"role":"model","parts":[{"text":"llo"},{"text":null,"function_call":{"id":null,"name":"a","args":{}}}]}}],
		"usage_metadata":{"prompt_token_count":10,"candidates_token_count":2,"thoughts_token_count":3,"cached_content_token_count":4}}]}`, []string{
		"gemini-contents map[model:m] prompt=S turns=1 usage=" + usageOf(10, 5, 4, 0) + " last=q", "user: q", "assistant: Hello a{}", "tool: unknown(The transcript has n)",
	}},
	"gemini contents in a list": {`[{"role":"user","parts":["q"]},{"role":"model","parts":[{"text":"a"}]},{"role":"model","parts":[{"text":"b"},{"newCall":{}}]}]`, []string{
		"gemini-contents map[] prompt= turns=1 usage=<nil> last=q", "user: q", `assistant: ab {"newCall":{}}`, "hidden calls",
	}},
}

// usageOf spells a session's usage as outline does.
func usageOf(input, output, cacheRead, cacheWrite int64) string {
	return spellUsage(&eventlog.Usage{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite})
}

func TestGeminiCLIsFolderToolsAndSubagents(t *testing.T) {
	call := strings.Replace(geminiCall("a", "success", "output", "x"), `"args"`, `"agentId":"g2","args"`, 1)
	sessions := must(transcript.Parse([]byte(jsonLines(
		geminiHeader, geminiText("0", "user", geminiGreeting), geminiText("1", "user", "go"), geminiReply("2", "", call),
		`{"sessionId":"g2","projectHash":"ff","kind":"subagent","directories":["/src/shop/api"]}`, geminiText("1", "user", "look"),
	)))).Sessions
	parent, child := fold(sessions[0]), fold(sessions[1])
	read, _ := folded(parent).Tool("read_many_files")
	shell, _ := folded(parent).Tool("run_shell_command")
	got := fmt.Sprintf("%s %s %q %q; %s of %s in %s", parent.Session(), folded(parent).Folder(), read.Effect, shell.Effect, child.Session(), child.Started().Parent, folded(child).Folder())
	if want := `g1 /src/shop "read" ""; g2 of g1 in /src/shop/api`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestACheckpointsReplyIsKnownForACopy(t *testing.T) {
	const id = "t-1767261600000-5f3a9c"
	identity := func(text string) []string {
		for _, e := range must(transcript.Parse([]byte(text))).Sessions[0].Events {
			if reply, ok := e.Body.(*eventlog.ModelReplied); ok {
				return reply.Identity
			}
		}
		return nil
	}
	original := identity(jsonLines(geminiHeader, geminiReply("1", "", geminiCall(id, "success", "output", "x"))))
	copied := identity(fmt.Sprintf(`[{"role":"user","parts":[{"text":%q}]},{"role":"model","parts":[{"functionCall":{"name":"t"}}]},{"role":"user","parts":[%s]}]`,
		geminiGreeting, geminiResult(id, "output", "x")))
	if len(copied) != 1 || !slices.Contains(original, copied[0]) {
		t.Errorf("the reply is %v, and its copy %v", original, copied)
	}
}
