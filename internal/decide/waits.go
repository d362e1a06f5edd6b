package decide

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// closeCompleted closes the calls that have been given their results from outside. A session that is about to end does
// so even for a call whose tool still runs, since the outcome would otherwise be unknown.
func closeCompleted(s *fold.State) (made decisions) {
	ending := s.Stopping() != nil || s.StopRuling() != nil
	if !ending && (s.InInterim() || s.Pausing() != nil || s.Paused() != nil) {
		return nil
	}
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		if call := &batch[i]; call.Completable() || ending && call.Completion != nil && !call.Finished() {
			made = append(made, &eventlog.CallClosed{Call: call.ID, Control: ControlWait, Outcome: call.Completion.Outcome, Completed: true})
		}
	}
	return made
}

// closeAwaiting closes a call whose result has not come. Only a read is then known to have changed nothing.
func closeAwaiting(call *fold.Call, control, why string) *eventlog.CallClosed {
	closed := &eventlog.CallClosed{Call: call.ID, Control: control, Outcome: eventlog.OutcomeError}
	switch {
	case call.Question:
		closed.Message = "The user did not answer " + why + "."
	case call.Effect == eventlog.EffectRead:
		closed.Message = "No result came " + why + "."
	default:
		closed.Outcome, closed.Message = eventlog.OutcomeUnknown, "The call started, but no result came "+why+". "+EffectUnknown+" It still may."
	}
	return closed
}
