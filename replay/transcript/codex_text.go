package transcript

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// Codex records the kind of each part of a message. These lists serve the versions that did not, and converted files.
var (
	codexFragments = tags{
		"agent_message_board_notification", "codex_internal_context", "environment_context", "external_*", "goal_context",
		"hook_prompt", "recommended_plugins", "skill", "subagent_notification", "turn_aborted", "user_action",
		"user_instructions", "user_shell_command",
	}
	codexNotices = []string{
		"Another language model started to solve this problem and produced a summary",
		"Warning: apply_patch was requested via ",
		"Warning: The maximum number of unified exec processes you can keep open is",
		"Warning: Your account was flagged for potentially high-risk cyber activity",
	}
)

// codexSplitter is how to read a part of a message, by the kind that Codex has recorded for it, if any.
func codexSplitter(kind scalar) splitter {
	switch {
	case kind == "" || kind == "unknown":
		return splitCodex
	case strings.HasPrefix(string(kind), "user."):
		return splitCodexInput
	}
	return allAdded
}

// splitCodex takes a text for Codex's own as Codex does: only if it both opens and closes as a fragment.
func splitCodex(text string) (added, typed string) {
	start := strings.TrimSpace(text)
	if !strings.HasPrefix(start, codexUserGoal) && (codexFragments.wrap(start) || isAgentsFile(start) || hasAnyPrefix(start, codexNotices)) {
		return allAdded(text)
	}
	return splitCodexInput(text)
}

// isAgentsFile reports whether a text is how Codex passes on an AGENTS.md. A converter may have joined the environment to it.
func isAgentsFile(text string) bool {
	const closing = "</INSTRUCTIONS>"
	end := strings.LastIndex(text, closing)
	return strings.HasPrefix(text, "# AGENTS.md instructions") && end >= 0 && strings.TrimSpace(codexFragments.skip(text[end+len(closing):])) == ""
}

const codexUserGoal = `<codex_internal_context source="user_goal">`

var (
	codexObjective  = regexp.MustCompile(`(?m)^User set the goal: (".*")$`)
	codexImageLabel = regexp.MustCompile(`\A(?:<image(?: name=[^<>]*)?>|</image>)\z`)
	codexHeartbeat  = regexp.MustCompile(`(?s)\A<heartbeat>\s*<automation_id>.*</heartbeat>\z`)
	codexAnswers    = regexp.MustCompile(`(?s)\A<send_user_message_question_reply>(.*)</send_user_message_question_reply>\z`)

	// An editor or the desktop app puts what is on the screen before a heading, and the request after it.
	codexScreen  = []string{"# Context from my IDE setup:", "# Files mentioned by the user:", "<in-app-browser-context"}
	codexRequest = regexp.MustCompile(`(?m)^## My request(?: for Codex)?:\s*`)
	// codexRemarks head what the user has written on the screen, which makes that their own too.
	codexRemarks = regexp.MustCompile(`(?m)^# [\w ]*(?:comments|annotations):`)
)

// splitCodexInput takes off what a front end has put around the user's input.
func splitCodexInput(text string) (added, typed string) {
	switch start := strings.TrimSpace(text); {
	case codexImageLabel.MatchString(start), codexHeartbeat.MatchString(start):
		return allAdded(text)
	case strings.HasPrefix(start, codexUserGoal):
		_ = json.Unmarshal([]byte(captured(codexObjective, start)), &typed, lenient) // a change of status has no objective
		return text, typed
	case codexAnswers.MatchString(start):
		if answers := answersIn(captured(codexAnswers, start)); answers != "" {
			return text, answers
		}
	case hasAnyPrefix(start, codexScreen):
		if at := codexRequest.FindStringIndex(text); at != nil && !codexRemarks.MatchString(text[:at[0]]) {
			return text[:at[1]], text[at[1]:]
		}
	}
	return "", text
}

// answersIn leaves out the questions, which are the model's words. It is empty if the list cannot be read.
func answersIn(list string) string {
	var replies []struct {
		Answer string `json:"answer"`
	}
	if json.Unmarshal([]byte(list), &replies, lenient) != nil {
		return ""
	}
	var answers []string
	for _, reply := range replies {
		answers = append(answers, reply.Answer)
	}
	return strings.TrimSpace(strings.Join(answers, "\n"))
}

// addUserMessage goes by the kinds only if there is one for each part.
func (r *codexReader) addUserMessage(at eventlog.Time, m *message) {
	blocks, kinds := r.takeResults(at, m.content.blocks), m.Codex.value.Kinds
	if len(kinds) != len(blocks) {
		kinds = make([]scalar, len(blocks))
	}
	r.addTypedBy(at, blocks, func(i int) splitter { return codexSplitter(kinds[i]) })
}

// confirmTyped takes the event by which older versions repeat what a person has just typed. That sets right a message
// which had the very shape of a fragment.
func (r *codexReader) confirmTyped(text string) {
	if len(r.steps) == 0 {
		return
	}
	latest := &r.steps[len(r.steps)-1]
	if added, ok := latest.body.(*eventlog.ContextAdded); ok && added.Role == eventlog.RoleUser && added.Content.Text() == text {
		if _, typed := splitCodexInput(text); typed == text {
			latest.body = &eventlog.UserSpoke{Content: added.Content}
		}
	}
}

var (
	codexExitCode = regexp.MustCompile(`\A(?:(?:Chunk ID|Wall time|Command): .*\n)*(?:Process exited with code|Exit code:) (-?\d+)`)
	codexRefusal  = regexp.MustCompile(`^(exec command|patch) rejected by user`)
	codexAbort    = regexp.MustCompile(`^(Wall time: .*\n)?aborted( by user|$)`)
	codexFailures = []string{"Script failed", "apply_patch verification failed", "exec_command failed", "execution error", "failed to parse function arguments"}
)

// codexOutcome goes by an output's text, since there is no flag. It is empty if the text has no sign of Codex's.
func codexOutcome(text string) eventlog.Outcome {
	var wrapped struct {
		Metadata struct {
			ExitCode scalar `json:"exit_code"`
		} `json:"metadata"`
	}
	switch code := captured(codexExitCode, text); {
	case code != "":
		return outcomeIf(code != "0")
	case codexRefusal.MatchString(text):
		return eventlog.OutcomeRefused
	case codexAbort.MatchString(text):
		return eventlog.OutcomeUnknown
	case hasAnyPrefix(text, codexFailures):
		return eventlog.OutcomeError
	case json.Unmarshal([]byte(text), &wrapped, lenient) == nil && wrapped.Metadata.ExitCode != "":
		return outcomeIf(wrapped.Metadata.ExitCode != "0")
	}
	return ""
}
