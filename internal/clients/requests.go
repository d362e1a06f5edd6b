package clients

import (
	"regexp"
	"strings"
)

var (
	codexEnvironment = regexp.MustCompile(`^\s*<environment_context>\s*(?:<cwd>([^<\n]+)</cwd>|Current working directory: ([^\n]+))`)
	claudeFolder     = regexp.MustCompile(`\A[^\n]+`)
)

// CodexFolder returns the working folder that a text of Codex's about its environment names, or "" for any other text.
func CodexFolder(text string) string {
	if match := codexEnvironment.FindStringSubmatch(text); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// ClaudeFolder returns the working folder that Claude Code names in a text for its model, or "" if it names none.
func ClaudeFolder(text string) string {
	for _, lead := range []string{"Primary working directory: ", "\nWorking directory: "} {
		if _, rest, found := strings.Cut(text, lead); found {
			return claudeFolder.FindString(rest)
		}
	}
	return ""
}

// IsClaudeBilling reports whether a block of a system prompt is the one in which Claude Code names itself to the
// provider. It may change with every request, and tells the model nothing.
func IsClaudeBilling(text string) bool { return strings.HasPrefix(text, "x-anthropic-billing-header:") }

// IsClaudeTask reports whether a text is one with which Claude Code asks its model, after a conversation, for a summary
// or a suggestion that is no part of it.
func IsClaudeTask(text string) bool {
	return hasAnyPrefix(text, []string{"CRITICAL: Respond with TEXT ONLY", "Your task is to create a detailed summary", "[SUGGESTION MODE"})
}
