package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

// spoken is the user messages of a file.
func spoken(file string) (texts []string) {
	for _, e := range must(transcript.Parse([]byte(file))).Sessions[0].Events {
		if said, ok := e.Body.(*eventlog.UserSpoke); ok {
			texts = append(texts, said.Content.Text())
		}
	}
	return texts
}

// These stand for what is typed of a text.
const (
	nothing = ""
	allOfIt = "(all of it)"
)

// expectTyped puts each text in each kind of file, and compares its user messages with what a person typed.
func expectTyped(t *testing.T, cases map[string]string, files ...func(text string) string) {
	t.Helper()
	for text, typed := range cases {
		var want []string
		if typed != nothing {
			want = []string{strings.Replace(typed, allOfIt, text, 1)}
		}
		for i, file := range files {
			if got := spoken(file(text)); !slices.Equal(got, want) {
				t.Errorf("of %q in file %d, the user said %q, want %q", text, i, got, want)
			}
		}
	}
}

func inATIF(agent string) func(string) string {
	return func(text string) string { return atif(agent, fmt.Sprintf(`{"source":"user","message":%q}`, text)) }
}

func inRollout(text string) string { return codex(codexHeader, codexSays("user", text)) }

func codexParts(kinds string, texts ...string) string {
	var parts []string
	for _, text := range texts {
		parts = append(parts, fmt.Sprintf(`{"type":"input_text","text":%q}`, text))
	}
	return codex(codexHeader, codexItem(`"type":"message","role":"user","content":[`+strings.Join(parts, ",")+
		`],"internal_chat_message_metadata_passthrough":{"content_item_kinds":`+kinds+`}`))
}

func TestCodexsOwnTextIsNoUserMessage(t *testing.T) {
	cases := map[string]string{
		"# AGENTS.md instructions for /src\n\n<INSTRUCTIONS>\nBe brief.\n</INSTRUCTIONS>":                      nothing,
		"# AGENTS.md instructions\n<INSTRUCTIONS></INSTRUCTIONS>\n<environment_context></environment_context>": nothing,
		"<codex_internal_context source=\"goal\">\nGo on.\n</codex_internal_context>":                          nothing,
		"<hook_prompt hook_run_id=\"stop:1\">Run the tests.</hook_prompt>":                                     nothing,
		"<skill>Close it with </skill>, always.</skill>":                                                       nothing,
		"Warning: The maximum number of unified exec processes you can keep open is 60":                        nothing,
		"Warning: Your account was flagged for potentially high-risk cyber activity, so":                       nothing,

		"# AGENTS.md instructions are ignored. Why?":    allOfIt,
		"<skill> tags are broken":                       allOfIt,
		"<skill>a</skill> is what I get":                allOfIt,
		"<skill>a</skill> should be <skill>b</skill>":   allOfIt,
		"<task>Fix the build</task>":                    allOfIt,
		"<skills>a</skills>":                            allOfIt,
		"What is <turn_aborted>x</turn_aborted>":        allOfIt,
		"Warning: this deletes the database, so ask me": allOfIt,
	}
	for tag := range strings.FieldsSeq(`agent_message_board_notification environment_context external_browser goal_context
		recommended_plugins skill subagent_notification turn_aborted user_action user_instructions user_shell_command`) {
		cases[fmt.Sprintf("\n<%s>\nyes\n</%[1]s>\n", tag)] = nothing
	}
	expectTyped(t, cases, inRollout, inATIF("codex"), func(text string) string { return codexParts(`["unknown"]`, text) })
}

func TestWhatCodexPutsAroundTheUsersWordsIsTakenOff(t *testing.T) {
	const goal, answers = `<codex_internal_context source="user_goal">` + "\n%s\n</codex_internal_context>", "<send_user_message_question_reply>%s</send_user_message_question_reply>"
	expectTyped(t, map[string]string{
		"# Context from my IDE setup:\n\n## Active file: yes.go\n\n## My request for Codex:\nno": "no",
		"# Files mentioned by the user:\n\n## a.png\n\n## My request:\none\n## My request:\ntwo": "one\n## My request:\ntwo",
		"# Files mentioned by the user:\n\n# Diff comments:\nRename it\n\n## My request:\nDo so": allOfIt,
		"Keep the tests.\n## My request for Codex:\nFix it":                                      allOfIt,
		"<image name=[Image #1]>": nothing,
		"</image>":                nothing,
		"<heartbeat>\n  <automation_id>a</automation_id>\n</heartbeat>":     nothing,
		fmt.Sprintf(goal, `User set the goal: "Make \"it\" pass"`):          `Make "it" pass`,
		fmt.Sprintf(goal, "User cleared the goal."):                         nothing,
		fmt.Sprintf(answers, `[{"question":"Is it a yes?","answer":"no"}]`): "no",
		fmt.Sprintf(answers, "no list"):                                     allOfIt,
	}, inRollout, func(text string) string { return codexParts(`["user.text"]`, text) })
}

func TestWhatCodexRecordsOfATextsAuthorDecides(t *testing.T) {
	const fragment = "<skill>mine</skill>"
	for name, c := range map[string]struct{ file, want string }{
		"a new kind of fragment":     {codexParts(`["later.reminder","user.text"]`, "Time is short.", "go"), "go"},
		"typed, in a fragment's way": {codexParts(`["user.text"]`, fragment), fragment},
		"too few kinds":              {codexParts(`["later.reminder"]`, "go", fragment), "go"},
		"kinds of another shape":     {codexParts(`{"a":1}`, "go"), "go"},
		"repeated by an event": {codex(codexHeader, codexSays("user", "<skill>its</skill>"), codexSays("user", fragment),
			codexEvent(`"type":"user_message","message":"`+fragment+`"`)), fragment},
	} {
		if got := spoken(c.file); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s: the user said %q, want %q", name, got, c.want)
		}
	}
}

func inClaudeFile(fields string) func(string) string {
	return func(text string) string { return claude(fields + typed(fmt.Sprintf("%q", text))) }
}

func TestClaudeCodesOwnTextIsNoUserMessage(t *testing.T) {
	expectTyped(t, map[string]string{
		"<task-notification>done</task-notification>":                                                           nothing,
		"<task-notification>done</task-notification>\nFull transcript available at: /tmp/a":                     nothing,
		"<system-reminder>r</system-reminder>\n<task-notification>done</task-notification>":                     nothing,
		"<teammate-message teammate_id=\"a\">yes</teammate-message>":                                            nothing,
		"<bash-stdout>yes</bash-stdout><bash-stderr></bash-stderr>":                                             nothing,
		"<local-command-caveat>c</local-command-caveat>":                                                        nothing,
		"<user-prompt-submit-hook>yes</user-prompt-submit-hook>":                                                nothing,
		"Stop hook feedback:\n[check]: go on":                                                                   nothing,
		"[Request interrupted by user for tool use]":                                                            nothing,
		"[Request interrupted by user]\nUse the other file":                                                     "Use the other file",
		"<ide_opened_file>a</ide_opened_file>\nno\n\n<system-reminder>\nyes\n</system-reminder>":                "no",
		"<system-reminder>r</system-reminder><command-name>/ship</command-name><command-args>it</command-args>": "/ship it",

		"<task-notification> never comes. Why?":             allOfIt,
		"<bash-input>ls</bash-input> is what the log shows": allOfIt,
		"<command-line> flags are parsed twice":             allOfIt,
		"<system-reminder> is never closed":                 allOfIt,
		"Explain <system-reminder>this</system-reminder>":   allOfIt,
		"<div>Center this</div>":                            allOfIt,
	}, inClaudeFile(""), inATIF("claude-code"))
}

func TestWhatClaudeCodeRecordsOfATextsAuthorDecides(t *testing.T) {
	queued := func(text string) string {
		return claude(replied("m", `{"type":"text","text":"a"}`, 1),
			fmt.Sprintf(`"type":"attachment","attachment":{"type":"queued_command","commandMode":"prompt","origin":{"kind":"peer"},"prompt":%q}`, text))
	}
	expectTyped(t, map[string]string{"Go on.": nothing}, queued, inClaudeFile(`"isMeta":true,`), inClaudeFile(`"promptSource":"system",`),
		inClaudeFile(`"origin":{"kind":"auto-continuation"},`), inClaudeFile(`"origin":{"kind":"yet-to-come"},`))
	expectTyped(t, map[string]string{"<task-notification>pasted</task-notification>": allOfIt, "<ide_selection>a</ide_selection>Warmup": "Warmup"},
		inClaudeFile(`"promptSource":"typed",`), inClaudeFile(`"origin":{"kind":"human"},`))
	expectTyped(t, map[string]string{"Warmup": allOfIt}, inClaudeFile(""), inClaudeFile(`"origin":{"kind":"channel"},`))
	expectTyped(t, map[string]string{"Warmup": nothing, "Find the bug": allOfIt}, inClaudeFile(`"isSidechain":true,"origin":{"kind":"coordinator"},`))
}

func TestAClientsTextInAListOfMessagesIsNoUserMessage(t *testing.T) {
	expectTyped(t, map[string]string{
		"EXECUTION RESULT of [terminal]:\nyes":                                    nothing,
		"<returncode>0</returncode>\n<output>\nyes\n</output>":                    nothing,
		"<tool_response>\nyes\n</tool_response>":                                  nothing,
		"<environment_context>x</environment_context>":                            nothing,
		"<system-reminder>yes</system-reminder>\nno":                              "no",
		"<task>Fix it</task>\n<environment_details>\nyes\n</environment_details>": "<task>Fix it</task>",
		"<user_instructions>Refund me</user_instructions>":                        allOfIt,
		"<pr_description>Fix it</pr_description>":                                 allOfIt,
		"1 </ 2 >": allOfIt,
		"</>":      allOfIt,
	}, inATIF("other"), func(text string) string { return fmt.Sprintf(`[{"role":"user","content":%q}]`, text) })
}
