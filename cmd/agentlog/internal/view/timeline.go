package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/control"
)

// Step is an event with what it takes to show it.
type Step struct {
	eventlog.Event
	Record eventlog.Record
	// Turn is the one that it is part of, or leads up to.
	Turn int
}

// ShowDocument is the JSON of show.
type ShowDocument struct {
	Session
	control.Conclusion
	SubGoal     string             `json:"sub_goal"`
	Criteria    []string           `json:"criteria"`
	Constraints []string           `json:"constraints"`
	Phase       fold.Phase         `json:"phase"`
	Sandbox     *eventlog.Sandbox  `json:"sandbox"`
	Settings    *eventlog.Settings `json:"settings"`
	Tree
	Events []eventlog.Line `json:"events"`
}

// ShowOf is the JSON form of a session's steps.
func ShowOf(s *fold.State, tree *projector.Tree, source string, steps []Step) ShowDocument {
	doc := ShowDocument{Session: SessionOf(tree.Top, source), SubGoal: s.SubGoal(), Criteria: s.Started().Criteria, Constraints: s.Started().Constraints, Phase: s.Phase()}
	doc.Goal, doc.Conclusion, doc.Tree = s.Goal(), control.ConclusionOf(s), treeOf(tree.Top, tree.Below, source)
	doc.MissingChildren = tree.Missing
	doc.Sandbox, doc.Settings = orNull(s.Setup().Sandbox()), orNull(s.Setup().Settings)
	for _, step := range steps {
		doc.Events = append(doc.Events, eventlog.Line{Session: s.Session(), Record: step.Record})
	}
	return doc
}

// Show is a session's heading, the sessions below it, and its steps. Each text is cut to maxLines, unless that is zero.
func Show(s *fold.State, tree *projector.Tree, source string, steps []Step, maxLines int) *screen.Page {
	t := timeline{Page: new(screen.Page), maxLines: maxLines}
	t.heading(s, tree, source)
	t.tree(tree.Top, tree.Below)
	if missing := MissingText(tree); missing != "" {
		t.Line(screen.Caution(missing))
	}
	turn, subagents := 0, SubagentsOf(s.Subagents(), tree)
	for _, step := range steps {
		if step.Turn != turn && !isSilent(step.Body) {
			turn = step.Turn
			t.Gap()
			t.Line(screen.Strong(TurnTitle(turn, s)))
		}
		t.event(step.Event)
		subagents.Follow(step.Event)
		if committed, ok := step.Body.(*eventlog.ReplyCommitted); ok {
			t.subagentsOf(committed.Calls, subagents)
		}
	}
	return t.Page
}

// TurnTitle heads the events of a turn.
func TurnTitle(turn int, s *fold.State) string {
	if ended := s.Ended(); turn > s.Counts().Turns && ended != nil && ended.Reason == eventlog.StopTranscriptEnd {
		return "after the last turn"
	}
	return fmt.Sprint("turn ", turn)
}

// isSilent is true of bookkeeping, which should not open a turn on the page.
func isSilent(body eventlog.Body) bool {
	switch b := body.(type) {
	case *eventlog.Noted:
		return b.Subagent != nil
	case *eventlog.Started, *eventlog.Forked, *eventlog.Claimed, *eventlog.Woke, *eventlog.Released, *eventlog.Labelled, *eventlog.UsageReported,
		*eventlog.Bounded, *eventlog.ChildMoved, *eventlog.CallsCounted:
		return true
	}
	return false
}

type timeline struct {
	*screen.Page
	maxLines int
	setup    *eventlog.Setup
	reply    *eventlog.ModelReplied
	errand   eventlog.Purpose // that the model is asked for, if not for a reply
	calls    []string         // the ids of the reply's calls
	handedTo []string         // the calls whose child has been named

	filesLeftOut, thinkingOff string // as they were last noted
}

func (t *timeline) heading(s *fold.State, tree *projector.Tree, source string) {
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
	table.Row(screen.Quiet("status"), StatusSpan(sum))
	row("source", source)
	row("format", sum.Format)
	row("agent", sum.Agent)
	row("model", sum.Model)
	row("settings", SettingsText(s.Setup().Settings))
	row("sandbox", cmp.Or(Unconfined(s.Setup()), string(s.Setup().Sandbox())))
	row("parent", sum.Parent)
	row("fork of", sum.ForkOf)
	row("started", strings.TrimPrefix(TimeText(sum.Started), "-"))
	row("goal", screen.Clip(s.Goal(), lineWidth))
	row("criteria", screen.Clip(strings.Join(s.Started().Criteria, "; "), lineWidth))
	row("constraints", screen.Clip(strings.Join(s.Started().Constraints, "; "), lineWidth))
	row("labels", labelsText(sum.Labels))
	row("size", screen.Count(sum.Turns, "turn")+", "+screen.Count(sum.ToolCalls(), "tool call"))
	row("tokens", TokensText(sum.Spend))
	row("cost", CostText(sum.Spend))
	for _, p := range sum.Pending {
		row("pending", fmt.Sprintf("%s: %s %s", p.Reason, callOf(p, sum.Session), screen.Clip(p.Tool+" "+p.Args, lineWidth)))
	}
	if err := s.Understood(); err != nil {
		table.Row(screen.Quiet("warning"), screen.Caution(err.Error()))
	}
	t.Table(&table)
	if len(sum.Pending) > 0 {
		t.Add(Unheard(s.Unheard()))
	}
}

func (t *timeline) event(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.UserSpoke:
		t.content(screen.Strong, "user", b.Content)
	case *eventlog.ContextAdded:
		t.content(screen.Quiet, "context", b.Content)
	case *eventlog.Noted:
		if b.Subagent == nil { // which is shown at its call
			t.content(screen.Quiet, "note", append(eventlog.Text(b.About+":"), b.Content...))
		}
	case *eventlog.TurnBegan:
		t.errand = ""
		if b.Aside {
			t.entry(screen.Quiet, "note", "This turn is a subagent's.")
		}
	case *eventlog.ModelReplied:
		if t.reply = b; b.Window > 0 {
			t.entry(screen.Quiet, "note", "The server gives this model a window of "+screen.Count(b.Window, "token")+".")
		}
		t.leftOut(b)
		t.content(screen.Plain, cmp.Or(string(t.errand), "model"), b.Content)
	case *eventlog.ModelFailed:
		t.entry(screen.Bad, "failed", b.Error)
	case *eventlog.Ended:
		if b.Reason != eventlog.StopTranscriptEnd {
			t.entry(screen.Quiet, "ended", joined(string(b.Reason), b.Message))
		}
	case *eventlog.Unknown:
		t.entry(screen.Caution, "unknown", b.Kind()+": an event from a later release; --json shows it")
	default:
		t.controlEvent(e)
	}
}

func (t *timeline) callEvent(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.ReplyCommitted:
		t.calls, t.handedTo = b.Calls, nil
		for i, call := range cmp.Or(t.reply, &eventlog.ModelReplied{}).Content.Calls() {
			t.entry(screen.Name, "call"+t.ordinal(i), call.Tool+" "+call.Args)
		}
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			t.entry(verdictStyle(b.Verdict), string(b.Verdict)+t.which(b.Call), joined(whose(b.Control, b.Ancestor), b.Message))
		}
	case *eventlog.CallHeld:
		t.entry(screen.Caution, "ask"+t.which(b.Call), joined(b.Control, b.Message))
	case *eventlog.CallCleared:
		t.entry(screen.Good, "cleared"+t.which(b.Call), "by the approval of "+b.Like+" for the session")
	case *eventlog.CallDeferred:
		t.entry(screen.Quiet, "waits"+t.which(b.Call), "to be judged again when the other calls of this reply have ended")
	case *eventlog.ApprovalGiven:
		t.person(b.Call, approvalText(b), b.Author)
	case *eventlog.CallDoubted:
		t.entry(screen.Caution, "doubt"+t.which(b.Call), b.Message)
	case *eventlog.DoubtResolved:
		t.person(b.Call, "resolved as "+string(b.Outcome), b.Author)
	case *eventlog.ToolReturned:
		t.result(b.Call, b.Outcome, b.Content)
	case *eventlog.CallClosed:
		t.result(b.Call, b.Outcome, eventlog.Text(b.Message))
	}
}

func (t *timeline) result(call string, outcome eventlog.Outcome, content eventlog.Content) {
	if len(content) == 0 {
		content = eventlog.Text("(nothing)")
	}
	if outcome == eventlog.OutcomeOK {
		t.content(screen.Good, "result"+t.which(call), content)
	} else {
		t.content(screen.Bad, string(outcome)+t.which(call), content)
	}
}

// ordinal numbers a call, if its turn has several.
func (t *timeline) ordinal(i int) string {
	if len(t.calls) < 2 || i < 0 {
		return ""
	}
	return fmt.Sprint(" ", i+1)
}

func (t *timeline) which(call string) string { return t.ordinal(slices.Index(t.calls, call)) }

func (t *timeline) content(style func(string) screen.Span, label string, content eventlog.Content) {
	var texts []string
	for _, b := range content {
		switch {
		case b.Reasoning != nil && b.Reasoning.Text != "":
			t.entry(screen.Quiet, "thinking", b.Reasoning.Text)
		case b.Media != nil:
			texts = append(texts, "["+strings.Join(strings.Fields(b.Media.Type+" "+b.Media.Name+" "+b.Media.URL), " ")+"]")
		case b.Text != "":
			texts = append(texts, b.Text)
		}
	}
	if len(texts) > 0 {
		t.entry(style, label, strings.Join(texts, "\n"))
	}
}

func (t *timeline) entry(style func(string) screen.Span, label, text string) {
	if t.maxLines == 0 || strings.TrimSpace(text) != "" {
		t.Entry(screen.Entry{Label: style(label), Text: text, MaxLines: t.maxLines})
	}
}
