package observed

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Cancel returns the events that end a recorded session at a person's request. No driver would write them.
func Cancel(s *fold.State, request *eventlog.StopRequested) []eventlog.Event {
	w := Continue(s)
	w.Add(w.now, request)
	if s.Phase() == fold.PhaseActing {
		for _, call := range s.Batch() {
			if !call.Finished() {
				w.CloseCall(w.now, call.ID, nil)
			}
		}
		w.EndTurn()
	}
	w.Add(w.now, &eventlog.Ended{Reason: request.Reason})
	return w.Take()
}
