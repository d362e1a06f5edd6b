package clients

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

// SplitCodex is the [Splitter] for a text of Codex whose author is not recorded. As Codex itself does, it takes a text
// for the client's only if it both opens and closes as a known fragment.
func SplitCodex(text string) (added, typed string) {
	start := strings.TrimSpace(text)
	if !strings.HasPrefix(start, codexUserGoal) && (codexFragments.wrapsAll(start) || isAgentsFile(start) || hasAnyPrefix(start, codexNotices)) {
		return AllAdded(text)
	}
	return SplitCodexInput(text)
}

// isAgentsFile reports whether a text is an AGENTS.md as Codex passes it on. A converter may have appended the
// environment to it.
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
	// codexRemarks matches the heading of comments that the user wrote on the screen. The text before the request is
	// then the user's too.
	codexRemarks = regexp.MustCompile(`(?m)^# [\w ]*(?:comments|annotations):`)
)

// SplitCodexInput is the [Splitter] for a text that is known to be the user's. It removes what a front end of Codex put
// around it.
func SplitCodexInput(text string) (added, typed string) {
	switch start := strings.TrimSpace(text); {
	case codexImageLabel.MatchString(start), codexHeartbeat.MatchString(start):
		return AllAdded(text)
	case strings.HasPrefix(start, codexUserGoal):
		_ = json.Unmarshal([]byte(firstGroup(codexObjective, start)), &typed, anyJSON) // a change of status has no objective
		return text, typed
	case codexAnswers.MatchString(start):
		if answers := answersIn(firstGroup(codexAnswers, start)); answers != "" {
			return text, answers
		}
	case hasAnyPrefix(start, codexScreen):
		if at := codexRequest.FindStringIndex(text); at != nil && !codexRemarks.MatchString(text[:at[0]]) {
			return text[:at[1]], text[at[1]:]
		}
	}
	return "", text
}

// answersIn returns the user's answers in a JSON list, without the questions, which are the model's words. It returns
// "" if the list cannot be read.
func answersIn(list string) string {
	var replies []struct {
		Answer string `json:"answer"`
	}
	if json.Unmarshal([]byte(list), &replies, anyJSON) != nil {
		return ""
	}
	var answers []string
	for _, reply := range replies {
		answers = append(answers, reply.Answer)
	}
	return strings.TrimSpace(strings.Join(answers, "\n"))
}

var (
	codexExitCode = regexp.MustCompile(`\A(?:(?:Chunk ID|Wall time|Command): .*\n)*(?:Process exited with code|Exit code:) (-?\d+)`)
	codexRefusal  = regexp.MustCompile(`^(exec command|patch) rejected by user`)
	codexAbort    = regexp.MustCompile(`^(Wall time: .*\n)?aborted( by user|$)`)
	codexFailures = []string{"Script failed", "apply_patch verification failed", "exec_command failed", "execution error", "failed to parse function arguments"}
)

// CodexOutcome reads how a call ended from the text of its output, since Codex records no flag. It returns "" if the
// text has none of Codex's wording.
func CodexOutcome(text string) eventlog.Outcome {
	var wrapped struct {
		Metadata struct {
			ExitCode exitCode `json:"exit_code"`
		} `json:"metadata"`
	}
	switch code := firstGroup(codexExitCode, text); {
	case code != "":
		return OutcomeIf(code != "0")
	case codexRefusal.MatchString(text):
		return eventlog.OutcomeRefused
	case codexAbort.MatchString(text):
		return eventlog.OutcomeUnknown
	case hasAnyPrefix(text, codexFailures):
		return eventlog.OutcomeError
	case json.Unmarshal([]byte(text), &wrapped, anyJSON) == nil && wrapped.Metadata.ExitCode != "":
		return OutcomeIf(wrapped.Metadata.ExitCode != "0")
	}
	return ""
}

// anyJSON accepts the duplicate keys and the invalid UTF-8 that transcripts may have.
var anyJSON = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// exitCode is the text of an exit code, which may be written as a number or as a string.
type exitCode string

func (c *exitCode) UnmarshalJSON(raw []byte) error {
	switch jsontext.Value(raw).Kind() {
	case '"':
		return json.Unmarshal(raw, (*string)(c), anyJSON)
	case '0', 't', 'f':
		*c = exitCode(strings.TrimSuffix(string(raw), ".0"))
	}
	return nil
}
