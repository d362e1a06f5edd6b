package clients

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// GeminiReferences is the part after which Gemini CLI puts the files that a message names with an @.
const GeminiReferences = "--- Content from referenced files ---"

// geminiGreeting begins the first message of every Gemini CLI session. Later versions put a tag before it.
var geminiGreeting = regexp.MustCompile(`\A\s*(?:<session_context>\s*)?This is the Gemini CLI\. We are setting up the context for our chat\.`)

var (
	// geminiNotes are the elements that Gemini CLI puts before or after what the user typed.
	geminiNotes = tags{"session_context", "hook_context", "system_note", "loaded_context"}
	// geminiPrompts begin the client's texts that have no tag.
	geminiPrompts = []string{
		"Here is the user's editor context as a JSON object.", "Here is a summary of changes in the user's editor context",
		"I ran the following shell command:\n```", "System: Potential loop detected.", "[System: You ",
	}
	// geminiNudges are whole messages with which the client makes its model go on.
	geminiNudges = []string{"Please continue.", "System: Please continue."}
	// geminiThanks are replies that the client writes for its model.
	geminiThanks = []string{"Got it. Thanks for the context!", "Got it. Thanks for the additional context!"}

	geminiHint    = regexp.MustCompile(`(?s)\A(User (?:hints|steering update):\n<user_input>\n)(.*)(\n</user_input>.*)\z`)
	geminiSummary = regexp.MustCompile(`(?s)\A\s*(?:<scratchpad>.*</scratchpad>\s*|` + "```xml" + `\s*)?<state_snapshot>.*</state_snapshot>`)
	geminiFolder  = regexp.MustCompile(`(?m)(?:^- \*\*Workspace Directories:\*\*\n  - |^I'm currently working in the (?:directory: |following directories:\n  - ))(.+)$`)
)

// SplitGemini is the [Splitter] for Gemini CLI.
func SplitGemini(text string) (added, typed string) {
	if hint := geminiHint.FindStringSubmatch(text); hint != nil {
		return hint[1] + hint[3], hint[2]
	}
	if geminiGreeting.MatchString(text) || geminiSummary.MatchString(text) || hasAnyPrefix(text, geminiPrompts) || slices.Contains(geminiNudges, text) {
		return AllAdded(text)
	}
	return geminiNotes.split(text)
}

var (
	// geminiExitCode is among the last lines of a command's result. Earlier lines are the command's own output.
	geminiExitCode = regexp.MustCompile(`\nExit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</[\w-]+>\s*)?\z`)
	geminiRefusal  = regexp.MustCompile(`\A\[Operation Cancelled\] Reason: User (?:denied|did not allow)`)
	geminiCancel   = regexp.MustCompile(`\A(?:\[Operation Cancelled\]|Command was cancelled by user before it could complete)`)
	geminiNotRun   = regexp.MustCompile(`\A(?:Tool execution (?:denied by policy|blocked: |for ".*" (?:denied by policy|requires user confirmation))|` +
		`Tool ".*" not found|params(?:/\S*)? must )`)
)

// GeminiOutcome reads how a call ended from Gemini CLI's wording. failed is the result's own flag, which is not set for
// a command that exited with an error.
func GeminiOutcome(text string, failed bool) eventlog.Outcome {
	const footer = 1000 // bytes, enough for the lines from the exit code on
	switch code := firstGroup(geminiExitCode, text[max(0, len(text)-footer):]); {
	case failed && geminiRefusal.MatchString(text):
		return eventlog.OutcomeRefused
	case failed && geminiNotRun.MatchString(text):
		return eventlog.OutcomeNotRun
	case geminiCancel.MatchString(text):
		return eventlog.OutcomeUnknown
	default:
		return OutcomeIf(failed || strings.Trim(code, "0") != "")
	}
}

// GeminiFolder returns the working folder that Gemini CLI's greeting names, or "" if it names none.
func GeminiFolder(greeting string) string { return firstGroup(geminiFolder, greeting) }

// IsGeminiGreeting reports whether a text is the message with which Gemini CLI begins every session.
func IsGeminiGreeting(text string) bool { return geminiGreeting.MatchString(text) }

// IsGeminiHint reports whether a text is Gemini CLI's wrapping of what the user typed while a turn was running.
func IsGeminiHint(text string) bool { return geminiHint.MatchString(text) }

// IsGeminiThanks reports whether a text is one of the replies that Gemini CLI writes in its model's name.
func IsGeminiThanks(text string) bool { return slices.Contains(geminiThanks, text) }
