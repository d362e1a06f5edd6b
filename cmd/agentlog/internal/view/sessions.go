package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime/control"
)

// Session is a session as JSON: what the HTTP API has, and the file that it is in.
type Session struct {
	control.Session
	Source string `json:"source"`
}

// SessionOf is the JSON form of a summary.
func SessionOf(s projector.Summary, source string) Session {
	return Session{control.SessionOf(s), source}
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
	for _, s := range sessions {
		t.Row(screen.Name(s.Session), StatusSpan(s), OutcomeSpan(s.Outcome()), number(s.Turns), number(s.ToolCalls()),
			screen.Plain(TimeText(s.Started)), screen.Plain(screen.Clip(s.Goal, 40)))
	}
	if len(sessions) == 0 {
		p.Line(screen.Plain("No sessions."))
	} else {
		p.Table(&t)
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

// StatsDocument is the JSON of stats.
type StatsDocument struct {
	control.Stats
	Files
}

// StatsOf is the JSON form of totals.
func StatsOf(t *projector.Totals, notes source.Notes) StatsDocument {
	return StatsDocument{control.StatsOf(t), FilesOf(notes)}
}

// Stats is the totals of a set of sessions.
func Stats(totals *projector.Totals, notes source.Notes) *screen.Page {
	const maxTools = 10
	p, t := new(screen.Page), screen.Table{Align: "ll"}
	t.Row(screen.Quiet("sessions"), number(totals.Sessions))
	if totals.Sessions > 0 {
		statuses := map[projector.Status]int{"imported": totals.Imported}
		maps.Copy(statuses, totals.Statuses)
		t.Row(screen.Quiet("status"), screen.Plain(countsText(statuses)))
		t.Row(screen.Quiet("outcome"), screen.Plain(countsText(totals.Outcomes)))
	}
	t.Row(screen.Quiet("turns"), number(totals.Turns))
	t.Row(screen.Quiet("tool calls"), number(totals.ToolCalls))
	t.Row(screen.Quiet("tokens"), screen.Plain(TokensText(totals.Spend)))
	t.Row(screen.Quiet("cost"), screen.Plain(CostText(totals.Spend)))
	p.Table(&t)
	if tools := byCount(totals.Calls); len(tools) > 0 {
		calls := screen.Table{Align: "lr"}
		calls.Header("tool", "calls")
		for _, tool := range tools[:min(len(tools), maxTools)] {
			calls.Row(screen.Name(screen.Clip(tool, 60)), number(totals.Calls[tool]))
		}
		if more := len(tools) - maxTools; more > 0 {
			calls.Row(screen.Quiet(screen.Count(more, "more tool")))
		}
		p.Gap()
		p.Table(&calls)
	}
	addFileCounts(p, notes)
	return p
}

func byCount[K ~string](counts map[K]int) []K {
	return slices.SortedFunc(maps.Keys(counts), func(a, b K) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
}

func countsText[K ~string](counts map[K]int) string {
	var parts []string
	for _, key := range byCount(counts) {
		if counts[key] > 0 {
			parts = append(parts, screen.Number(counts[key])+" "+string(key))
		}
	}
	return strings.Join(parts, ", ")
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
