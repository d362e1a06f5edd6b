package main_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// claudeFile is a Claude Code file of the session "top", or of one of its subagents. Each task is a call, as
// "PROMPT=RESULT", or as "PROMPT" if it has no result.
func claudeFile(agent, goal string, tasks ...string) string {
	var lines []string
	add := func(role, message string) {
		lines = append(lines, fmt.Sprintf(`{"type":%q,"sessionId":"top","agentId":%q,"isSidechain":%t,"uuid":"%[2]s-%[4]d","message":{"role":%[1]q,%[5]s}}`,
			role, agent, agent != "", len(lines), message))
	}
	add("user", fmt.Sprintf(`"content":%q`, goal))
	for i, task := range tasks {
		prompt, child, answered := strings.Cut(task, "=")
		add("assistant", fmt.Sprintf(`"id":"%s-%d","content":[{"type":"tool_use","id":"t%[2]d","name":"Agent","input":{"prompt":%[3]q}}]`, agent, i, prompt))
		if answered {
			add("user", fmt.Sprintf(`"content":[{"type":"tool_result","tool_use_id":"t%d","content":"Done.\nagentId: %s (to go on)"}]`, i, child))
		}
	}
	add("assistant", fmt.Sprintf(`"id":"%s-last","content":"Over."`, agent))
	return strings.Join(lines, "\n") + "\n"
}

// writeClaudeTree has a child with a child, one that is missing, one that was interrupted, and a side question.
func (u *user) writeClaudeTree() {
	u.write("p/top.jsonl", claudeFile("", "Plan it.", "Search.=outer", "Vanish.=gone", "Take long."))
	u.write("p/top/subagents/agent-outer.jsonl", claudeFile("outer", "Search.", "Dig.=inner"))
	u.write("p/top/subagents/agent-inner.jsonl", claudeFile("inner", "Dig."))
	u.write("p/top/subagents/agent-aside.jsonl", claudeFile("aside", "By the way?"))
	u.write("p/agent-slow.jsonl", claudeFile("slow", "Take long."))
	u.write("p/other.jsonl", strings.ReplaceAll(claudeFile("", "Other."), `"top"`, `"other"`))
}

func (u *user) hasClaudeTree(sources ...string) {
	u.Helper()
	with := func(args ...string) []string { return append(args, sources...) }
	u.counts(counts{Sessions: 5, Turns: 9, ToolCalls: 4}, with("--session", "top")...).complains("not among the sources: agent-gone")
	u.counts(counts{Sessions: 2, Turns: 3, ToolCalls: 1}, with("--session", "outer")...)
	u.run(0, with("export", "--session", "top")...).says(`"session":"agent-inner"`, `"session":"agent-aside"`).omits(`"session":"other"`)
	u.run(0, with("replay", "--json", "--set", "budget.turns=1", "--session", "top")...).says("agent-outer")
	shown := u.run(0, with("show", "top")...).says("agent-aside", "In all: 5 sessions", "leave out 1 subagent that the sources lack: agent-gone")
	shown.stdout = strings.Join(strings.Fields(shown.stdout), " ")
	shown.says(`"Search."} child agent-outer`, `"Vanish."} child agent-gone (not among the sources)`, `"Take long."} child agent-slow`)
	if got := decode[struct{ Parent string }](u.run(0, with("show", "--json", "inner")...)).Parent; got != "agent-outer" {
		u.Errorf("the nested subagent's parent is %s", got)
	}
}

func TestClaudeCodesSubagentsGoWithTheirParent(t *testing.T) {
	u := newUser(t)
	u.writeClaudeTree()
	u.hasClaudeTree("p")
	u.run(0, "show", "inner", "p/top/subagents/agent-inner.jsonl").says("top (not among the sources)")
}

func TestImportedSubagentsGoWithTheirParent(t *testing.T) {
	for _, first := range []string{"p/top", "p/top.jsonl", "early"} {
		t.Run(first, func(t *testing.T) {
			u := newUser(t)
			u.writeClaudeTree()
			u.write("early/top.jsonl", claudeFile("", "Plan it.", "Search.")) // a later import supersedes it
			u.run(0, "import", first)
			u.run(0, "import", "p")
			u.hasClaudeTree()
			u.run(0, "prune", "--session", decode[struct{ ID string }](u.run(0, "show", "--json", "top")).ID)
			u.counts(counts{Sessions: 1, Turns: 1})
		})
	}
}

func TestThePageLinksImportedSubagents(t *testing.T) {
	u := newUser(t)
	u.writeClaudeTree()
	s := u.site("p")
	links := func(id string, wanted ...string) {
		page, _ := s.fetch(http.StatusOK, "GET /sessions/"+id, "")
		outcome{T: t, command: "serve", stdout: page}.says(wanted...)
	}
	links("top", `<a href="/sessions/agent-outer">agent-outer</a>`, `<a href="/sessions/agent-slow">agent-slow</a>`, "agent-gone is missing", `id="row-agent-aside"`)
	links("agent-inner", `child of <a href="/sessions/agent-outer">`)
}

func TestCodexAndATIFSubagentsGoWithTheirParent(t *testing.T) {
	u := newUser(t)
	line := func(kind, payload string) string { return `{"type":"` + kind + `","payload":{` + payload + "}}\n" }
	spawn := func(call string) string {
		return line("response_item", `"type":"function_call","name":"spawn_agent","arguments":"{}","call_id":"`+call+`"`)
	}
	said := line("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]`)
	u.write("s/top.jsonl", line("session_meta", `"id":"codex"`)+spawn("a")+spawn("b")+spawn("c")+spawn("d")+
		line("response_item", `"type":"function_call_output","call_id":"a","output":"{\"agent_id\":\"one\"}"`)+
		line("event_msg", `"type":"collab_agent_spawn_end","call_id":"b","new_thread_id":"two"`)+
		line("event_msg", `"type":"sub_agent_activity","kind":"started","event_id":"c","agent_thread_id":"three"`)+
		line("event_msg", `"type":"item_completed","item":{"type":"SubAgentActivity","kind":"started","id":"d","agent_thread_id":"four"}`))
	u.write("s/one.jsonl", line("session_meta", `"id":"one","source":{"subagent":{"thread_spawn":{"parent_thread_id":"codex"}}}`)+said)
	u.write("s/review.jsonl", line("session_meta", `"id":"review","parent_thread_id":"codex","source":{"subagent":"review"}`)+strings.Replace(said, "Done", "Fine", 1))
	trajectory := func(id, refers string) string {
		return `{"schema_version":"ATIF-v1.6","session_id":"` + id + `","agent":{"name":"a"},"steps":[{"source":"agent","message":"` + id + `",` +
			`"tool_calls":[{"tool_call_id":"c","function_name":"ask","arguments":{}}],` +
			`"observation":{"results":[{"source_call_id":"c","subagent_trajectory_ref":[{"session_id":"` + refers + `"}]}]}}]}`
	}
	u.write("s/atif.json", trajectory("atif", "helper"))
	u.write("s/helper.json", trajectory("helper", "deep"))
	u.write("s/deep.json", trajectory("deep", "helper")) // a cycle
	u.run(0, "import", "s")
	for _, source := range []string{"s", "agentlog.db"} {
		u.counts(counts{Sessions: 3, Turns: 3, ToolCalls: 4}, "--session", "codex", source).complains("two, three, four")
		shown := u.run(0, "show", "codex", source)
		shown.stdout = strings.Join(strings.Fields(shown.stdout), " ")
		shown.says("child 1 one child 2 two (", "child 3 three (", "child 4 four (")
		u.counts(counts{Sessions: 3, Turns: 3, ToolCalls: 3}, "--session", "atif", source)
	}
	u.run(0, "prune", "--session", "atif")
	u.counts(counts{Sessions: 3, Turns: 3, ToolCalls: 4})
}
