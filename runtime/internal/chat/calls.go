package chat

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Call is a tool call as a conversation shows it. runtime.ChatCall, which is converted from it, describes the fields.
type Call struct {
	ID, Tool, Args string
	Pending        []projector.Pending
	Outcome        eventlog.Outcome
	Result         eventlog.Content
}

// progress is what has been told of a call.
type progress struct {
	starts   int
	waitsFor string // identifies what it was last said to wait for
	finished bool
}

// tellCalls tells whatever has become of the calls of the turn under way since they were last told of.
func (t *Teller) tellCalls() {
	batch := t.State.Batch()
	if len(batch) == 0 {
		clear(t.calls)
		return
	}
	for i := range batch {
		c := &batch[i]
		told := t.calls[c.ID]
		switch {
		case told.finished:
		case t.hasFinished(c):
			t.calls[c.ID] = progress{finished: true}
			t.tellCall(CallFinished, Call{ID: c.ID, Tool: c.Tool, Args: c.Args, Outcome: c.Outcome, Result: c.Result})
		case c.Stage == fold.StageRunning && (c.Starts > told.starts || told.waitsFor != ""):
			t.calls[c.ID] = progress{starts: c.Starts}
			t.tellCall(CallStarted, Call{ID: c.ID, Tool: c.Tool, Args: c.Args})
		}
	}
	t.tellWaiting()
}

// OpenCalls tells of the calls that run or wait, for a listener who comes in the middle of a turn.
func (t *Teller) OpenCalls() []Update {
	t.updates = t.updates[:0]
	for id, told := range t.calls {
		t.calls[id] = progress{finished: told.finished}
	}
	t.tellCalls()
	return t.updates
}

// skipCalls takes the calls as told so far, apart from what they wait for.
func (t *Teller) skipCalls() {
	for i, batch := 0, t.State.Batch(); i < len(batch); i++ {
		t.calls[batch[i].ID] = progress{starts: batch[i].Starts, finished: t.hasFinished(&batch[i])}
	}
}

// hasFinished waits for the AfterTool hook, which may replace a result that nobody should be shown.
func (t *Teller) hasFinished(c *fold.Call) bool {
	if !c.Finished() || !c.Returned || !t.has(eventlog.PointAfterTool) {
		return c.Finished()
	}
	check := t.State.Check(eventlog.PointAfterTool, c)
	return check != nil && check.Answer != nil
}

func (t *Teller) tellWaiting() {
	for _, call := range Waiting(t.State) {
		var waits []string
		for _, p := range call.Pending {
			waits = append(waits, p.Session+" "+p.Call+" "+string(p.Reason))
		}
		waitsFor := strings.Join(waits, "\n")
		if told := t.calls[call.ID]; told.waitsFor != waitsFor {
			told.waitsFor = waitsFor
			t.calls[call.ID] = told
			t.tellCall(CallWaiting, call)
		}
	}
}

func (t *Teller) tellCall(kind Kind, call Call) {
	t.updates = append(t.updates, Update{Kind: kind, Call: call})
}

// Waiting returns a session's own calls that wait, each with what it waits for: itself, or calls of its child.
func Waiting(s *fold.State) (waiting []Call) {
	for _, p := range (*projector.State)(s).Pending() {
		c := ownCall(s, p)
		switch last := len(waiting) - 1; {
		case c == nil:
		case c.Stage == fold.StageHeld && s.GrantFor(c) != "": // an approval for the whole session is about to let it run
		case last >= 0 && waiting[last].ID == c.ID:
			waiting[last].Pending = append(waiting[last].Pending, p)
		default:
			waiting = append(waiting, Call{ID: c.ID, Tool: c.Tool, Args: c.Args, Pending: []projector.Pending{p}})
		}
	}
	return waiting
}

// ownCall returns the call of the session that is pending, or whose descendant's call is.
func ownCall(s *fold.State, p projector.Pending) *fold.Call {
	if p.Session == s.Session() {
		return s.Call(p.Call)
	}
	is := func(w eventlog.PendingCall) bool { return w.Session == p.Session && w.Call == p.Call }
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		if report := batch[i].Report; report != nil && slices.ContainsFunc(report.Pending, is) {
			return &batch[i]
		}
	}
	return nil
}
