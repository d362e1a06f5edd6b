package sessionview

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// pageWriter adds the wording of a timeline's steps to a page. It remembers what it has said, so as not to repeat it.
type pageWriter struct {
	*screen.Page
	maxLines   int
	unnumbered bool // labels do not say which call of a reply they are about
	setup      *eventlog.Setup
	childNamed []string // the calls whose child has been named

	filesLeftOut, thinkingOff string // the latest notes on what the model was not given
}

// event adds the lines for one event. Each kind belongs to at most one of these groups, and the others ignore it. A
// kind that is in none has no lines.
func (t *pageWriter) event(step *timeline.Step) {
	t.conversationEvent(step)
	t.callEvent(step)
	t.waitEvent(step)
	t.controlEvent(step)
	t.contextEvent(step)
	t.childEvent(step)
}

// conversationEvent words what the user and the model said, and the session's ending.
func (t *pageWriter) conversationEvent(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.UserSpoke:
		t.content(screen.Strong, "user", b.Content)
		if b.By != "" {
			t.entry(screen.Quiet, "from", b.By)
		}
	case *eventlog.ContextAdded:
		t.content(screen.Quiet, "context", b.Content)
	case *eventlog.Noted:
		if b.Subagent == nil { // A note about a subagent is shown at its call.
			t.content(screen.Quiet, "note", append(eventlog.Text(b.About+":"), b.Content...))
		}
	case *eventlog.TurnBegan:
		if b.Aside {
			t.entry(screen.Quiet, "note", "This turn is a subagent's.")
		}
	case *eventlog.ModelReplied:
		if b.Window > 0 {
			t.entry(screen.Quiet, "note", "The server gives this model a window of "+screen.Count(b.Window, "token")+".")
		}
		t.leftOut(step)
		t.content(screen.Plain, cmp.Or(string(step.Purpose()), "model"), b.Content)
	case *eventlog.ReplyExtended:
		t.content(screen.Plain, "model", b.More.Content)
	case *eventlog.ModelFailed:
		t.entry(screen.Bad, "failed", b.Error)
	case *eventlog.Ended:
		if b.Reason != eventlog.StopTranscriptEnd {
			t.entry(screen.Quiet, "ended", view.WithDetail(string(b.Reason), b.Message))
		}
	case *eventlog.Unknown:
		t.entry(screen.Caution, "unknown", b.Kind()+": an event from a later release, which only the session's JSON shows")
	}
}

// callEvent words what happens to a tool call.
func (t *pageWriter) callEvent(step *timeline.Step) {
	call := step.NamedCall()
	switch b := step.Body.(type) {
	case *eventlog.ReplyCommitted, *eventlog.ReplyExtended:
		t.childNamed = nil
		for _, c := range committedCalls(step) {
			t.entry(screen.Name, "call"+t.callNumber(c), c.Proposed.Tool+" "+c.Proposed.Args)
		}
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			t.entry(view.VerdictStyle(b.Verdict), string(b.Verdict)+t.callNumber(call),
				view.WithDetail(controlName(b.Control, b.Ancestor), b.Message))
		}
	case *eventlog.CallHeld:
		t.entry(screen.Caution, "ask"+t.callNumber(call), view.WithDetail(b.Control, b.Message))
	case *eventlog.CallCleared:
		t.entry(screen.Good, "cleared"+t.callNumber(call), "by the approval of "+b.Like+" for the session")
	case *eventlog.CallDeferred:
		t.entry(screen.Quiet, "waits"+t.callNumber(call), "to be judged again when the other calls of this reply have ended")
	case *eventlog.ApprovalGiven:
		t.person(call, approvalText(b), b.Author)
	case *eventlog.CallDoubted:
		t.entry(screen.Caution, "doubt"+t.callNumber(call), b.Message)
	case *eventlog.DoubtResolved:
		t.person(call, "resolved as "+string(b.Outcome), b.Author)
	case *eventlog.ToolReturned:
		t.result(call, b.Outcome, b.Content)
	case *eventlog.CallClosed:
		if !b.Completed { // A completion is shown where it came.
			t.result(call, b.Outcome, eventlog.Text(b.Message))
		}
	}
}

func (t *pageWriter) result(call *timeline.Call, outcome eventlog.Outcome, content eventlog.Content) {
	if len(content) == 0 {
		content = eventlog.Text("(nothing)")
	}
	if outcome == eventlog.OutcomeOK {
		t.content(screen.Good, "result"+t.callNumber(call), content)
	} else {
		t.content(screen.Bad, string(outcome)+t.callNumber(call), content)
	}
}

// committedCalls returns the calls of the reply that a step commits, if that reply has been seen, or those that it adds.
func committedCalls(step *timeline.Step) []*timeline.Call {
	if _, commits := step.Body.(*eventlog.ReplyCommitted); !commits || step.Attempt == nil {
		return step.Added
	}
	return step.Attempt.Calls
}

// callNumber returns the suffix of a label that tells a call from the others of its reply, if there are any.
func (t *pageWriter) callNumber(call *timeline.Call) string {
	if t.unnumbered || call == nil || call.BatchSize < 2 {
		return ""
	}
	return fmt.Sprint(" ", call.Position)
}

func (t *pageWriter) content(style func(string) screen.Span, label string, content eventlog.Content) {
	var texts []string
	for _, b := range content {
		switch {
		case b.Reasoning != nil && b.Reasoning.Text != "":
			t.entry(screen.Quiet, "thinking", b.Reasoning.Text)
		case b.Media != nil:
			texts = append(texts, "["+mediaText(b.Media)+"]")
		case b.Text != "":
			texts = append(texts, b.Text)
		}
	}
	if len(texts) > 0 {
		t.entry(style, label, strings.Join(texts, "\n"))
	}
}

// mediaText describes an attachment by its type, name and address, as far as it has them.
func mediaText(m *eventlog.Media) string {
	return strings.Join(strings.Fields(m.Type+" "+m.Name+" "+m.URL), " ")
}

func (t *pageWriter) entry(style func(string) screen.Span, label, text string) {
	if t.maxLines == 0 || strings.TrimSpace(text) != "" {
		t.Entry(screen.Entry{Label: style(label), Text: text, MaxLines: t.maxLines})
	}
}
