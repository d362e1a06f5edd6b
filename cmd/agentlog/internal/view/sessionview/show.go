package sessionview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// Step is an event with its stored record and its turn.
type Step struct {
	eventlog.Event
	Record eventlog.Record
	// Turn is the turn that the event is part of, or leads up to.
	Turn int
}

// ShowDocument is the JSON of show.
type ShowDocument struct {
	view.Session
	document.Conclusion
	SubGoal     string             `json:"sub_goal"`
	Criteria    []string           `json:"criteria"`
	Constraints []string           `json:"constraints"`
	Phase       fold.Phase         `json:"phase"`
	Sandbox     *eventlog.Sandbox  `json:"sandbox"`
	Settings    *eventlog.Settings `json:"settings"`
	Tree
	Events []eventlog.Line `json:"events"`
}

// ShowOf returns the JSON form of a session and its steps.
func ShowOf(s *fold.State, tree *lineage.Tree, source string, steps []Step) ShowDocument {
	doc := ShowDocument{
		Session: view.SessionOf(tree.Top, source), SubGoal: s.SubGoal(), Criteria: s.Started().Criteria,
		Constraints: s.Started().Constraints, Phase: s.Phase(),
	}
	doc.Goal, doc.Conclusion, doc.Tree = s.Goal(), document.ConclusionOf((*projector.State)(s)), treeOf(tree.Top, tree.Below, source)
	doc.MissingChildren = tree.Missing
	doc.Sandbox, doc.Settings = view.OrNull(s.Setup().Sandbox()), view.OrNull(s.Setup().Settings)
	for _, step := range steps {
		doc.Events = append(doc.Events, eventlog.Line{Session: s.Session(), Record: step.Record})
	}
	return doc
}

// Show prints a session's heading, its descendants and its steps. Each text is cut to maxLines, unless that is zero.
func Show(s *fold.State, tree *lineage.Tree, source string, steps []Step, maxLines int) *screen.Page {
	t := pageWriter{Page: new(screen.Page), maxLines: maxLines}
	t.heading(s, tree, source)
	t.tree(tree.Top, tree.Below)
	if missing := MissingText(tree); missing != "" {
		t.Line(screen.Caution(missing))
	}
	turn, subagents := 0, SubagentsOf(s.Subagents(), tree)
	var shown timeline.Timeline // It gets only these steps, so that no line refers to a turn that is not shown.
	for _, step := range steps {
		if step.Turn != turn && !isSilent(step.Body) {
			turn = step.Turn
			t.Gap()
			t.Line(screen.Strong(TurnTitle(turn, s)))
		}
		paired := shown.Add(step.Event)
		t.event(&paired)
		subagents.Follow(&paired)
		t.subagentsOf(committedCalls(&paired), subagents)
	}
	return t.Page
}

// TurnTitle returns the heading of a turn.
func TurnTitle(turn int, s *fold.State) string {
	if ended := s.Ended(); turn > s.Counts().Turns && ended != nil && ended.Reason == eventlog.StopTranscriptEnd {
		return "after the last turn"
	}
	return fmt.Sprint("turn ", turn)
}

// isSilent reports whether an event is only bookkeeping, which should not start a turn's heading.
func isSilent(body eventlog.Body) bool {
	switch b := body.(type) {
	case *eventlog.Noted:
		return b.Subagent != nil
	case *eventlog.Started, *eventlog.Forked, *eventlog.Claimed, *eventlog.Woke, *eventlog.Released, *eventlog.Labelled, *eventlog.UsageReported,
		*eventlog.Bounded, *eventlog.ChildMoved, *eventlog.CallsCounted, *eventlog.TranscriptRead:
		return true
	case *eventlog.ReplyExtended:
		return len(b.More.Content) == 0
	case *eventlog.ChildReported:
		return b.Call == "" // It is from the subagent of a guarded session.
	}
	return false
}

func (t *pageWriter) heading(s *fold.State, tree *lineage.Tree, source string) {
	sum, table := tree.Top, screen.Table{Align: "ll"}
	if tree.Orphan {
		sum.Parent += notFound
	}
	row := func(name, value string) {
		if value != "" {
			table.Row(screen.Quiet(name), screen.Plain(value))
		}
	}
	table.Row(screen.Quiet("session"), screen.Name(sum.Session))
	table.Row(screen.Quiet("status"), view.StatusSpan(sum))
	if sum.Observer == projector.ObserverRecorder && sum.Status == projector.StatusRunning {
		row("last event", view.TimeText(sum.Updated)+". If its recorder was killed, agentlog cancel ends the session.")
	}
	row("source", source)
	row("format", sum.Format)
	row("agent", sum.Agent)
	row("model", sum.Model)
	row("settings", SettingsText(s.Setup().Settings))
	row("sandbox", cmp.Or(SandboxWarning(s.Setup()), string(s.Setup().Sandbox())))
	row("parent", sum.Parent)
	row("fork of", sum.ForkOf)
	row("started", strings.TrimPrefix(view.TimeText(sum.Started), "-"))
	row("goal", screen.Clip(s.Goal(), screen.LineWidth))
	row("criteria", screen.Clip(strings.Join(s.Started().Criteria, "; "), screen.LineWidth))
	row("constraints", screen.Clip(strings.Join(s.Started().Constraints, "; "), screen.LineWidth))
	row("labels", view.LabelsText(sum.Labels))
	row("size", screen.Count(sum.Turns, "turn")+", "+screen.Count(sum.ToolCalls(), "tool call"))
	row("tokens", view.TokensText(sum.Spend))
	row("cost", view.CostText(sum.Spend))
	for _, p := range sum.Pending {
		row("pending", fmt.Sprintf("%s: %s %s", p.Reason, callName(p, sum.Session), screen.Clip(p.Tool+" "+p.Args, screen.LineWidth)))
	}
	if err := s.CheckVersion(); err != nil {
		table.Row(screen.Quiet("warning"), screen.Caution(err.Error()))
	}
	t.Table(&table)
	if len(sum.Pending) > 0 {
		t.Add(Unheard(s.Unheard()))
	}
}
