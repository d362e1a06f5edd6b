package clients

import (
	"regexp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// OutcomeIf returns the outcome of a call that ran: an error if it failed, and otherwise OK.
func OutcomeIf(failed bool) eventlog.Outcome {
	if failed {
		return eventlog.OutcomeError
	}
	return eventlog.OutcomeOK
}

var errorText = regexp.MustCompile(`^Error\b`)

// ReadsAsError reports whether a result begins with the word Error, which is the only sign of failure that many
// harnesses give.
func ReadsAsError(text string) bool { return errorText.MatchString(text[:min(len(text), 10)]) }

// flaggedOutcome reads the prefix that the converter VibeLens writes in place of an error flag.
func flaggedOutcome(text string) eventlog.Outcome {
	if rest, failed := strings.CutPrefix(text, "[ERROR] "); failed {
		return ClaudeErrorOutcome(rest)
	}
	return ""
}
