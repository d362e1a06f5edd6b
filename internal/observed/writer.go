package observed

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// Writer turns what another program did into the events of one session. It writes them in the order that our runtime
// would have, so the same fold reads both. The events have sequence numbers, but no hashes until they are sealed.
type Writer struct {
	session string
	events  []eventlog.Event
	now     eventlog.Time // of the last event, or zero if that is unknown
	latest  eventlog.Time // of any event
	turns   int
	folder  *eventlog.Folder // of the last turn
}

// NewWriter begins a session with start, which it keeps and does not copy. It makes room for capacity events.
func NewWriter(session string, start *eventlog.Started, capacity int) *Writer {
	w := &Writer{session: session, folder: start.Folder, events: make([]eventlog.Event, 0, capacity)}
	w.Add(0, start)
	return w
}

// Now returns the time of the last event, or zero if that is unknown.
func (w *Writer) Now() eventlog.Time { return w.now }

// Add writes one event. Times in a transcript may go backwards, so a time is raised to the latest so far. A time of
// zero stays unknown.
func (w *Writer) Add(at eventlog.Time, body eventlog.Body) {
	w.now = at
	if at != 0 {
		w.latest = max(w.latest, at)
		w.now = w.latest
	}
	w.events = append(w.events, eventlog.Event{Head: eventlog.Head{Seq: uint64(len(w.events) + 1)}, At: w.now, Observed: true, Body: body})
}

// AddTurn writes all the events of a turn. A call with no result is closed with an unknown outcome.
func (w *Writer) AddTurn(t *Turn) error {
	if n := len(t.Calls); n > fold.MaxCalls {
		return fmt.Errorf("turn %d makes %d calls; the limit is %d", w.turns+1, n, fold.MaxCalls)
	}
	w.turns++
	t.Reply.Request, t.Reply.Identity = w.turns, t.Identity
	ids := make([]string, len(t.Calls))
	for i := range ids {
		ids[i] = idgen.Call(w.session, w.turns, i+1)
	}
	began := &eventlog.TurnBegan{Turn: w.turns, Aside: t.Aside}
	if t.Folder != nil && t.Folder != w.folder {
		began.Folder, w.folder = t.Folder, t.Folder
	}
	w.Add(w.now, began)
	w.Add(w.now, &eventlog.ModelAsked{Request: w.turns})
	w.Add(t.At, &t.Reply)
	w.Add(w.now, &eventlog.ReplyCommitted{Calls: ids})
	for _, id := range ids { // No policy of ours applied, so every call was allowed.
		w.Add(w.now, &eventlog.Ruled{Call: id, Verdict: eventlog.VerdictAllow})
	}
	for i, c := range t.Calls {
		switch r := c.Result; {
		case r == nil || IsNoResult(r.Outcome, r.Content):
			w.Add(w.now, &eventlog.CallClosed{Call: ids[i], Outcome: eventlog.OutcomeUnknown, Message: noResultMessage})
		case !r.Outcome.Ran():
			w.Add(c.At, &eventlog.CallClosed{Call: ids[i], Outcome: r.Outcome, Message: r.Content.Text()})
		default:
			w.Add(w.now, &eventlog.CallStarted{Call: ids[i]})
			w.Add(c.At, &eventlog.ToolReturned{Call: ids[i], Outcome: r.Outcome, Content: r.Content})
		}
	}
	w.Add(w.now, &eventlog.TurnEnded{})
	return nil
}

// End ends the session where its transcript ends, and returns all its events.
func (w *Writer) End() []eventlog.Event {
	w.Add(w.now, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd})
	return w.events
}
