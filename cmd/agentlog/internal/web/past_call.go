package web

import (
	"cmp"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// pastCall says who has answered a call, how, and what became of it.
type pastCall struct {
	Text, Result string
	// Final is set once there will be nothing to add.
	Final bool
}

// pastCall is for someone who was still typing an answer when the call stopped waiting. The query says what it waited for.
func (s *site) pastCall(v *pageRequest) error {
	session, id := v.PathValue("id"), v.PathValue("call")
	if err := checkSessionID(session); err != nil {
		return err
	}
	completed := ""
	events := func(yield func(eventlog.Event, error) bool) {
		for e, err := range prefetchEvents(v.Context(), s.Log, session, 0) {
			if b, ok := e.Body.(*eventlog.CallCompleted); ok && b.Call == id && !b.Late {
				completed = timeline.Signed(b.Author, "completed this call", e.At)
			}
			if !yield(e, err) {
				return
			}
		}
	}
	call, err := timeline.FindAnswered(events, id)
	if err != nil {
		return err
	} else if call == nil {
		return notFound("The session has no such call.")
	}
	page := pastCall{Text: call.String(), Final: call.Finished()}
	if waited := v.query.Get("waited"); waited == string(projector.WaitQuestion) || waited == string(projector.WaitCompletion) {
		page.Text, page.Result = cmp.Or(completed, "This call has stopped waiting"), screen.Clip(call.Result.Text(), excerptRunes)
	}
	return show(v, frame{Title: "Call " + id, Section: "sessions"}, "past-call", page)
}
