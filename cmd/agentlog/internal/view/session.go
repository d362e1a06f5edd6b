package view

import (
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/projector"
)

// Session is a session as JSON: the fields of the HTTP API, and the file that holds it.
type Session struct {
	document.Session
	// CopiedTurns are left out of the turns, calls, tokens and cost, since another session has them too.
	CopiedTurns int    `json:"copied_turns"`
	Source      string `json:"source"`
}

// SessionOf returns the JSON form of a summary.
func SessionOf(s projector.Summary, source string) Session {
	return Session{document.SessionOf(s), s.CopiedTurns, source}
}

// StatusSpan is a session's status, with its stop reason if that adds something.
func StatusSpan(s projector.Summary) screen.Span {
	switch {
	case s.Observed() && s.Observer == "":
		return screen.Plain("imported")
	case s.StopReason == eventlog.StopGoalMet:
		return screen.Plain("completed: goal_met")
	case s.Status == projector.StatusCompleted:
		return screen.Plain(string(s.Status))
	case s.StopReason != "":
		return screen.Caution(string(s.Status) + ": " + string(s.StopReason))
	case s.Status == projector.StatusWaiting && len(s.Pending) > 0 && !slices.ContainsFunc(s.Pending, NeedsOperator):
		return screen.Plain("waiting: " + string(s.Pending[0].Reason))
	}
	return screen.Caution(string(s.Status))
}

// NeedsOperator reports whether a call waits for an operator, and not for the user or for a result from outside.
func NeedsOperator(p projector.Pending) bool {
	return p.Reason == projector.WaitApproval || p.Reason == projector.WaitInDoubt
}
