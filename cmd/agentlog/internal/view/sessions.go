package view

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/control"
)

// Session is a session as JSON: what the HTTP API has, and the file that it is in.
type Session struct {
	control.Session
	// CopiedTurns are left out of the turns, calls, tokens and cost, since another session has them too.
	CopiedTurns int    `json:"copied_turns"`
	Source      string `json:"source"`
}

// SessionOf is the JSON form of a summary.
func SessionOf(s projector.Summary, source string) Session {
	return Session{control.SessionOf(s), s.CopiedTurns, source}
}

// ListDocument is the JSON of list.
type ListDocument struct {
	Sessions []Session `json:"sessions"`
	Files
}

// List is a line for each session. more says that a limit left some out.
func List(sessions []projector.Summary, more bool, notes source.Notes) *screen.Page {
	p, t := new(screen.Page), screen.Table{Align: "lllrrll"}
	t.Header("id", "status", "outcome", "turns", "calls", "started", "goal")
	copied := 0
	for _, s := range sessions {
		copied += s.CopiedTurns
		t.Row(screen.Name(s.Session), StatusSpan(s), OutcomeSpan(s.Outcome()), number(s.Turns), number(s.ToolCalls()),
			screen.Plain(TimeText(s.Started)), screen.Plain(screen.Clip(s.Goal, 40)))
	}
	if len(sessions) == 0 {
		p.Line(screen.Plain("No sessions."))
	} else {
		p.Table(&t)
	}
	if copied > 0 {
		p.Line(screen.Quiet("The counts leave out " + screen.Count(copied, "turn") + " copied from other sessions."))
	}
	if more {
		p.Line(screen.Quiet("There are more; --limit 0 lists them all."))
	}
	addFileCounts(p, notes)
	return p
}

// StatusSpan is a status, with its reason where that says more.
func StatusSpan(s projector.Summary) screen.Span {
	switch {
	case s.Format != "":
		return screen.Plain("imported")
	case s.StopReason == eventlog.StopGoalMet:
		return screen.Plain("completed: goal_met")
	case s.Status == projector.StatusCompleted:
		return screen.Plain(string(s.Status))
	case s.StopReason != "":
		return screen.Caution(string(s.Status) + ": " + string(s.StopReason))
	}
	return screen.Caution(string(s.Status))
}

// Labels is a session's labels, one on a line.
func Labels(labels map[string]string) *screen.Page {
	p := new(screen.Page)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		p.Line(screen.Name(key), screen.Plain("="+labels[key]))
	}
	if len(labels) == 0 {
		p.Line(screen.Plain("No labels."))
	}
	return p
}
