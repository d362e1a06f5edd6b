package main_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

func TestTheHookRepeatsAStopOrAFailureAsClaudeCodeExits(t *testing.T) {
	u, exit := hookUser(t, "{default: allow, budget: {tool_calls: 1}}"), hookInput{"hook_event_name": "SessionEnd"}
	u.startHook("claude-code", "ls", nil).answers("")
	u.startHook("claude-code", "", exit).answers("")
	u.startHook("claude-code", "pwd", nil).answers("deny")
	u.startHook("claude-code", "", exit).ends(1).complains("agentlog amend s1 --set budget.tool_calls=2")
	u.write("damaged.db", strings.Repeat("not a log", 1000))
	u.startHook("claude-code", "", exit, "--log", "damaged.db").ends(1).complains("move its file aside")
}

func TestGuardStatusFindsWhatBlocksEveryCall(t *testing.T) {
	u := hookUser(t, "{default: allow, system: {cost: {usd: 0.005, per: 24h}}}")
	u.run(2, "kill").complains("there is no log")
	u.run(0, "guard", "install", "claude-code", "--policy", "p.yaml")
	u.run(2, "kill", "--log", "mistyped.db").complains("there is no log")
	u.run(0, "kill")
	u.guardProblems("killed")
	u.startHook("claude-code", "ls", nil).answers("deny")
	u.run(0, "kill", "--lift").says("guarded session goes on")
	u.startHook("claude-code", "ls", hookInput{"session_id": "s2", "transcript_path": u.dir}).answers("deny")
	u.guardProblems("failing")
	u.startHook("claude-code", "pwd", nil).answers("")
	u.guardProblems()

	u.write("damaged.db", "")
	u.run(0, "guard", "install", "claude-code", "--log", "damaged.db")
	u.write("damaged.db", strings.Repeat("not a log", 1000))
	u.guardProblems("log")
	check(os.Remove(u.path("damaged.db")))
	u.guardProblems()

	// The period is so long that it cannot end during the test.
	u.write("p.yaml", "{default: allow, system: {cost: {usd: 0.005, per: 876000h}}}")
	u.run(0, "guard", "install", "claude-code")
	u.write("s3.jsonl", claudeLine("user", "Go.")+claudeLine("assistant", "Done."))
	u.startHook("claude-code", "", hookInput{"hook_event_name": "Stop", "session_id": "s3", "transcript_path": u.path("s3.jsonl")}).answers("")
	u.guardProblems("cap")
}

// claudeLine returns a line of a scripted transcript of Claude Code's. A reply costs $0.0045.
func claudeLine(role string, content any) string {
	message := hookInput{"role": role, "content": content}
	if role == "assistant" {
		message["id"], message["model"], message["usage"] = "msg_0123456789ab", "claude-sonnet-4-6", hookInput{"input_tokens": 1000, "output_tokens": 100}
	}
	line := hookInput{"type": role, "message": message, "uuid": time.Now().String(), "sessionId": "s1", "timestamp": time.Now()}
	return string(must(json.Marshal(line))) + "\n"
}

func TestEveryReaderHasTheWholeOfAReplyThatCameInParts(t *testing.T) {
	u := hookUser(t, "default: allow")
	u.startHook("claude-code", "", hookInput{"hook_event_name": "UserPromptSubmit", "prompt": "Go."}).answers("")
	blocks := []hookInput{{"type": "text", "text": "Late words."}}
	for _, command := range []string{"first", "second"} {
		u.startHook("claude-code", command, nil).answers("")
		blocks = append(blocks, hookInput{"type": "tool_use", "id": "id of " + command, "name": "Bash", "input": hookInput{"command": command}})
	}
	u.startHook("claude-code", "", hookInput{"hook_event_name": "PostToolBatch"}).answers("")
	u.startHook("claude-code", "third", nil).answers("")
	u.write("s1.jsonl", claudeLine("user", "Go.")+claudeLine("assistant", blocks)) // The text comes a turn late.
	u.startHook("claude-code", "", hookInput{"hook_event_name": "Stop", "transcript_path": u.path("s1.jsonl")}).answers("")

	for _, format := range []string{"atif", "openai-chat"} {
		u.run(0, "export", "--format", format).says("Late words.", "first", "second", "third")
	}
	u.run(0, "search", "Late words").says("s1")
	u.run(0, "search", "second").says("s1")
	bash := func(command string) runtime.Reply { return runtimetest.Call("Bash", `{"command":"`+command+`"}`) }
	model := u.scripted(runtimetest.Together(bash("first"), bash("second")), bash("third"))[3:7]
	u.write("tools.json", `[{"name": "Bash", "input_schema": {"type": "object"}}]`)
	u.run(0, append([]string{"replay", "--tools", "tools.json", "--concurrency", "1", "--max-drift", "0%"}, model...)...)
}

func TestReviewShowsWhatUndoDoes(t *testing.T) {
	u := hookUser(t, "default: deny\n")
	u.run(0, "guard", "install", "codex", "--policy", "p.yaml").says("No hook can end a run")
	u.write("p.yaml", "default: allow\n")
	u.run(4, "review", "p.yaml").says("-default: deny", "+default: allow")
	u.run(0, "review", "p.yaml", "--undo").says("-default: allow", "+default: deny")
}

func TestImportIsSilentAboutASubagentsMetadata(t *testing.T) {
	u := newUser(t)
	u.write("projects/s1.jsonl", claudeLine("user", "Go.")+claudeLine("assistant", "Done."))
	u.write("projects/s1/subagents/agent-a1.meta.json", `{"agentType": "general-purpose"}`)
	if got := u.run(0, "import", "projects"); strings.Contains(strings.ToLower(got.stdout+got.stderr), "skipped") {
		t.Errorf("%s%s", got.stdout, got.stderr)
	}
}
