package observed

import (
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// Writer turns what another program did into the events of one session. It writes them in the order that our runtime
// would have, so the same fold reads both. The events have sequence numbers, but no hashes until they are sealed.
//
// A reader of transcripts writes whole turns with [Writer.AddTurn]. Whoever watches a running program writes the same
// events in steps, starting with [Writer.OpenTurn], and may leave a call open between two appends.
type Writer struct {
	session  string
	events   []eventlog.Event
	before   uint64        // how many events the session has before those
	now      eventlog.Time // of the last event, or zero if that is unknown
	latest   eventlog.Time // of any event
	turns    int
	requests int
	folder   *eventlog.Folder // of the last turn
}

// NewWriter begins a session with start, which it keeps and does not copy. It makes room for capacity events.
func NewWriter(session string, start *eventlog.Started, capacity int) *Writer {
	w := &Writer{session: session, folder: start.Folder, events: make([]eventlog.Event, 0, capacity)}
	w.Add(0, start)
	return w
}

// Continue returns a writer of the events that come after those in s.
func Continue(s *fold.State) *Writer {
	return &Writer{
		session: s.Session(), before: s.Head().Seq, now: s.Now(), latest: s.LatestTime(),
		turns: s.Counts().Turns, requests: s.Counts().ModelCalls,
	}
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
	w.events = append(w.events, eventlog.Event{Head: eventlog.Head{Seq: w.before + uint64(len(w.events)) + 1}, At: w.now, Observed: true, Body: body})
}

// AddTurn writes all the events of a turn. A call with no result is closed with an unknown outcome.
func (w *Writer) AddTurn(t *Turn) error {
	ids, err := w.OpenTurn(t)
	if err != nil {
		return err
	}
	w.Allow(ids...)
	for i, c := range t.Calls {
		w.CloseCall(c.At, ids[i], c.Result)
	}
	w.EndTurn()
	return nil
}

// OpenTurn writes a turn up to its committed reply, and returns the ids of its calls, which are left open.
func (w *Writer) OpenTurn(t *Turn) (calls []string, err error) {
	if n := len(t.Calls); n > fold.MaxCalls {
		return nil, fmt.Errorf("turn %d makes %d calls; the limit is %d", w.turns+1, n, fold.MaxCalls)
	}
	w.turns++
	w.requests++
	t.Reply.Request, t.Reply.Identity = w.requests, t.Identity
	calls = make([]string, len(t.Calls))
	for i := range calls {
		calls[i] = idgen.Call(w.session, w.turns, i+1)
	}
	began := &eventlog.TurnBegan{Turn: w.turns, Aside: t.Aside}
	if t.Folder != nil && t.Folder != w.folder {
		began.Folder, w.folder = t.Folder, t.Folder
	}
	w.Add(w.now, began)
	w.Add(w.now, &eventlog.ModelAsked{Request: w.requests})
	w.Add(t.At, &t.Reply)
	w.Add(w.now, &eventlog.ReplyCommitted{Calls: calls})
	return calls, nil
}

// Allow writes the ruling of calls to which no policy of ours applied.
func (w *Writer) Allow(calls ...string) {
	for _, call := range calls {
		w.Add(w.now, &eventlog.Ruled{Call: call, Verdict: eventlog.VerdictAllow})
	}
}

// CloseCall writes the outcome of a call that has been ruled on and has not started. If result is nil, that is unknown.
func (w *Writer) CloseCall(at eventlog.Time, call string, result *eventlog.ToolResult) {
	switch {
	case result == nil || IsNoResult(result.Outcome, result.Content):
		w.Add(w.now, &eventlog.CallClosed{Call: call, Outcome: eventlog.OutcomeUnknown, Message: noResultMessage})
	case !result.Outcome.Ran():
		w.Add(at, &eventlog.CallClosed{Call: call, Outcome: result.Outcome, Message: result.Content.Text()})
	default:
		w.Add(w.now, &eventlog.CallStarted{Call: call})
		w.Add(at, &eventlog.ToolReturned{Call: call, Outcome: result.Outcome, Content: result.Content})
	}
}

// EndTurn ends a turn, all of whose calls have outcomes.
func (w *Writer) EndTurn() { w.Add(w.now, &eventlog.TurnEnded{}) }

// Take returns the events that were written since it was last called.
func (w *Writer) Take() []eventlog.Event {
	events := w.events
	w.events, w.before = nil, w.before+uint64(len(events))
	return events
}

// End ends the session where its transcript ends, and returns the events that have not been taken.
func (w *Writer) End() []eventlog.Event {
	w.Add(w.now, &eventlog.Ended{Reason: eventlog.StopTranscriptEnd})
	return w.Take()
}
