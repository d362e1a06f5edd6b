package decide

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// maxContinued is how many replies in a row a model may pause. Changing it needs a new [RulesVersion].
const maxContinued = 16

// endForReply returns the session's end if the way the reply finished makes it unusable, and otherwise nil.
func endForReply(s *fold.State) *eventlog.Ended {
	ended := eventlog.Ended{Reason: eventlog.StopModelError, Control: controlReply}
	switch finish := s.Reply().Finish; finish {
	case eventlog.FinishComplete:
		return nil
	case eventlog.FinishPaused:
		if s.Revisions().Continued <= maxContinued {
			return nil
		}
		ended.Message = fmt.Sprintf("The model paused more than %d times in a row.", maxContinued)
	case eventlog.FinishLength:
		if len(s.Batch()) > 0 { // the model is told that its calls were cut off, and may try again
			return nil
		}
		ended.Reason = eventlog.StopTruncated
	case eventlog.FinishRefusal:
		ended.Reason = eventlog.StopRefusal
	default:
		ended.Message = fmt.Sprintf("The reply ended for an unknown reason: %.80q.", finish)
	}
	return new(ended)
}

// concludeTurn ends a turn whose calls all have outcomes. It also ends the task, if the model has finished and the
// checks agree.
func concludeTurn(s *fold.State) decisions {
	ended := &eventlog.Ended{Reason: eventlog.StopFinalAnswer, Control: controlReply}
	submit := slices.IndexFunc(s.Setup().Tools, func(t eventlog.ToolDef) bool { return t.Ends == eventlog.StopResult })
	switch ending := s.EndingCall(); {
	case ending != nil:
		def, _ := s.Tool(ending.Tool)
		if def.Ends == "" { // the agent has changed since the call ran
			return decided(&eventlog.TurnEnded{})
		}
		ended.Reason, ended.Control = def.Ends, controlResult
	case len(s.Batch()) > 0 || s.Reply().Finish == eventlog.FinishPaused:
		return decided(&eventlog.TurnEnded{})
	case submit >= 0:
		return sendBack(s, eventlog.StopRejected)(controlResult, "It ends only with a call to "+s.Setup().Tools[submit].Name+".")
	}
	if ended.Reason != eventlog.StopExplicit && HasCheck(s, eventlog.PointGoal, nil) {
		if next, passed := consult(s, eventlog.PointGoal, nil, sendBack(s, eventlog.StopGoalUnmet)); !passed {
			return next
		}
		ended.Reason, ended.Control = eventlog.StopGoalMet, controlAt(eventlog.PointGoal)
	}
	if next, passed := consult(s, eventlog.PointTaskEnd, nil, sendBack(s, eventlog.StopRejected)); !passed {
		return next
	}
	return end(s, ended)
}

// sendBack returns how a check's refusal sends finished work back to the model. When the revisions are used up, the
// session ends with lastReason. The model is given the feedback even then, so that it is there if the session is
// resumed.
func sendBack(s *fold.State, lastReason eventlog.StopReason) func(control, why string) decisions {
	return func(control, why string) decisions {
		back := decided(&eventlog.TurnEnded{}, &eventlog.SentBack{Control: control, Message: "The task is not finished. " + why})
		if s.Revisions().SentBack < s.Setup().Revisions {
			return back
		}
		return append(back, &eventlog.Ended{Reason: lastReason, Control: control, Message: why})
	}
}

// end ends the session, after giving each open call an outcome. It does not wait for a running call, whose outcome is
// then unknown.
func end(s *fold.State, ended *eventlog.Ended) (made decisions) {
	if s.InInterim() {
		made = append(made, failInterim(ended.Control, "The session stopped first."))
	}
	for _, call := range s.Batch() {
		switch {
		case call.Stage == fold.StageClosed:
		case call.Stage == fold.StageAnswered:
			made = append(made, closeAnswered(&call))
		case call.Completion != nil: // no AfterTool hook can be asked any more, so only the outcome is told
			made = append(made, &eventlog.CallClosed{
				Call: call.ID, Control: ended.Control, Outcome: call.Completion.Outcome,
				Message: "The call was completed, but the session stopped before its result could be shown.",
			})
		case call.Stage == fold.StageAwaiting:
			made = append(made, closeAwaiting(&call, ended.Control, "before the session stopped"))
		case call.Starts > 0:
			made = append(made, &eventlog.CallClosed{
				Call: call.ID, Control: ended.Control, Outcome: eventlog.OutcomeUnknown,
				Message: "The session stopped after the call had started. " + EffectUnknown,
			})
		default:
			made = append(made, notRun(&call, ended.Control, "the session stopped first"))
		}
	}
	if s.Phase() == fold.PhaseActing || s.InInterim() {
		made = append(made, &eventlog.TurnEnded{})
	}
	return append(made, ended)
}
