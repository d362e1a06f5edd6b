package sessionview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
)

// pageWriter adds the wording of events to a page. It remembers what it needs of the earlier events.
type pageWriter struct {
	*screen.Page
	maxLines   int
	setup      *eventlog.Setup
	reply      *eventlog.ModelReplied
	auxPurpose eventlog.Purpose // the purpose of the current model call, if it is not for a reply
	calls      []string         // the ids of the reply's calls
	childNamed []string         // the calls whose child has been named

	filesLeftOut, thinkingOff string // the latest notes on what the model was not given
}

// event adds the lines for one event. Each kind belongs to at most one of these groups, and the others ignore it. A
// kind that is in none has no lines.
func (t *pageWriter) event(e eventlog.Event) {
	t.conversationEvent(e)
	t.callEvent(e)
	t.controlEvent(e)
	t.contextEvent(e)
	t.childEvent(e)
}

// conversationEvent words what the user and the model said, and the session's ending.
func (t *pageWriter) conversationEvent(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.UserSpoke:
		t.content(screen.Strong, "user", b.Content)
	case *eventlog.ContextAdded:
		t.content(screen.Quiet, "context", b.Content)
	case *eventlog.Noted:
		if b.Subagent == nil { // A note about a subagent is shown at its call.
			t.content(screen.Quiet, "note", append(eventlog.Text(b.About+":"), b.Content...))
		}
	case *eventlog.TurnBegan:
		t.auxPurpose = ""
		if b.Aside {
			t.entry(screen.Quiet, "note", "This turn is a subagent's.")
		}
	case *eventlog.ModelReplied:
		if t.reply = b; b.Window > 0 {
			t.entry(screen.Quiet, "note", "The server gives this model a window of "+screen.Count(b.Window, "token")+".")
		}
		t.leftOut(b)
		t.content(screen.Plain, cmp.Or(string(t.auxPurpose), "model"), b.Content)
	case *eventlog.ModelFailed:
		t.entry(screen.Bad, "failed", b.Error)
	case *eventlog.Ended:
		if b.Reason != eventlog.StopTranscriptEnd {
			t.entry(screen.Quiet, "ended", view.WithDetail(string(b.Reason), b.Message))
		}
	case *eventlog.Unknown:
		t.entry(screen.Caution, "unknown", b.Kind()+": an event from a later release; --json shows it")
	}
}

// callEvent words what happens to a tool call.
func (t *pageWriter) callEvent(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.ReplyCommitted:
		t.calls, t.childNamed = b.Calls, nil
		for i, call := range cmp.Or(t.reply, &eventlog.ModelReplied{}).Content.Calls() {
			t.entry(screen.Name, "call"+t.ordinal(i), call.Tool+" "+call.Args)
		}
	case *eventlog.Ruled:
		if b.Verdict != eventlog.VerdictAllow {
			t.entry(view.VerdictStyle(b.Verdict), string(b.Verdict)+t.callNumber(b.Call),
				view.WithDetail(controlName(b.Control, b.Ancestor), b.Message))
		}
	case *eventlog.CallHeld:
		t.entry(screen.Caution, "ask"+t.callNumber(b.Call), view.WithDetail(b.Control, b.Message))
	case *eventlog.CallCleared:
		t.entry(screen.Good, "cleared"+t.callNumber(b.Call), "by the approval of "+b.Like+" for the session")
	case *eventlog.CallDeferred:
		t.entry(screen.Quiet, "waits"+t.callNumber(b.Call), "to be judged again when the other calls of this reply have ended")
	case *eventlog.ApprovalGiven:
		t.person(b.Call, approvalText(b), b.Author)
	case *eventlog.CallDoubted:
		t.entry(screen.Caution, "doubt"+t.callNumber(b.Call), b.Message)
	case *eventlog.DoubtResolved:
		t.person(b.Call, "resolved as "+string(b.Outcome), b.Author)
	case *eventlog.ToolReturned:
		t.result(b.Call, b.Outcome, b.Content)
	case *eventlog.CallClosed:
		t.result(b.Call, b.Outcome, eventlog.Text(b.Message))
	}
}

func (t *pageWriter) result(call string, outcome eventlog.Outcome, content eventlog.Content) {
	if len(content) == 0 {
		content = eventlog.Text("(nothing)")
	}
	if outcome == eventlog.OutcomeOK {
		t.content(screen.Good, "result"+t.callNumber(call), content)
	} else {
		t.content(screen.Bad, string(outcome)+t.callNumber(call), content)
	}
}

// ordinal numbers a call, if its turn has several.
func (t *pageWriter) ordinal(i int) string {
	if len(t.calls) < 2 || i < 0 {
		return ""
	}
	return fmt.Sprint(" ", i+1)
}

func (t *pageWriter) callNumber(call string) string { return t.ordinal(slices.Index(t.calls, call)) }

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
