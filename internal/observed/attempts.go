package observed

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// This file is for whoever sees a request before its reply, and so also the attempts that fail. Each method takes the
// state after all that has been written.

// Ask begins a turn, and writes its request. It gives the request its number.
func (w *Writer) Ask(at eventlog.Time, s *fold.State, asked *eventlog.ModelAsked) {
	asked.Request = s.Counts().ModelCalls + 1
	w.Add(at, &eventlog.TurnBegan{Turn: s.Turn()})
	w.Add(at, asked)
}

// Commit writes the reply to the request that is awaited, and returns the ids of its calls, which are left open.
func (w *Writer) Commit(at eventlog.Time, s *fold.State, reply *eventlog.ModelReplied) (calls []string) {
	reply.Request = s.Counts().ModelCalls
	for i := range reply.Content.Calls() {
		calls = append(calls, idgen.Call(w.session, s.Turn(), i+1))
	}
	w.Add(at, reply)
	w.Add(at, &eventlog.ReplyCommitted{Calls: calls})
	return calls
}

// NoResult returns what a model is shown for a call that [Writer.CloseCall] closed with no result.
func NoResult() *eventlog.ToolResult {
	return &eventlog.ToolResult{Outcome: eventlog.OutcomeUnknown, Content: eventlog.Text(noResultMessage)}
}
