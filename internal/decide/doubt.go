package decide

import (
	"cmp"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// MaxStarts keeps a call that crashes its process from doing so for ever. Changing it needs a new [RulesVersion].
const MaxStarts = 3

// EffectUnknown is what the model is told of a call whose outcome is unknown.
const EffectUnknown = "It is not known whether it took effect."

// recoverCall deals with a call that started and has no outcome, as after a crash. The call starts again only if its
// tool is safe to repeat.
func recoverCall(s *fold.State, p *controls.Policy, call *fold.Call) decisions {
	effect := p.Effect(s, call.Tool)
	if effect == eventlog.EffectRead {
		effect = call.Effect
	}
	if !effect.Repeatable() || !call.Effect.Repeatable() || call.Starts >= MaxStarts || call.Outdated && effect != eventlog.EffectRead {
		return reconcile(s, call)
	}
	// The validator is not asked again, since it would be misled by what the first start may have done.
	next, passed := consult(s, eventlog.PointBeforeTool, call, func(_, why string) decisions {
		if s.Check(eventlog.PointBeforeTool, call).Answer.Verdict == eventlog.VerdictAsk { // a person answered that before the first start
			return nil
		}
		return decided(&eventlog.CallDoubted{Call: call.ID, Message: "It was interrupted, and a hook would not let it run again: " + why})
	})
	if !passed {
		return next
	}
	return decided(&eventlog.CallStarted{Call: call.ID, Effect: effect})
}

// reconcile asks the tool whether an interrupted call took effect, or asks a person if the tool cannot tell. A "no" is
// not final before the call's deadline or while its tool hangs, since the call may yet take effect.
func reconcile(s *fold.State, call *fold.Call) decisions {
	if !HasCheck(s, eventlog.PointReconcile, call) {
		return decided(&eventlog.CallDoubted{Call: call.ID, Message: cmp.Or(call.Why, "It had started when its process stopped, and may be running still.")})
	}
	answer, question := answerAt(s, eventlog.PointReconcile, call)
	if answer == nil {
		return question
	}
	closed := &eventlog.CallClosed{Call: call.ID, Control: controlAt(eventlog.PointReconcile), Outcome: answer.Outcome, Message: answer.Message}
	switch {
	case answer.Outcome == eventlog.OutcomeOK:
		return decided(closed)
	case answer.Outcome != eventlog.OutcomeNotRun:
		return decided(&eventlog.CallDoubted{Call: call.ID, Message: "The tool's own check could not tell: " + answer.Message})
	case call.Hung:
		return decided(&eventlog.CallDoubted{Call: call.ID, Message: "It has not taken effect so far, but its tool has not returned."})
	case s.Check(eventlog.PointReconcile, call).Asked < call.Deadline:
		return decided(&eventlog.CallDoubted{Call: call.ID, Message: "It has not taken effect so far, but still may.", Until: call.Deadline})
	}
	closed.Message = "The call was interrupted. The tool's own check found that it did not take effect."
	return decided(closed)
}

// closeAnswered closes a call that a person has refused or resolved, and tells the model what the person said.
func closeAnswered(call *fold.Call) *eventlog.CallClosed {
	closed := &eventlog.CallClosed{Call: call.ID, Control: controlDoubt, Outcome: call.Outcome}
	switch call.Outcome {
	case eventlog.OutcomeRefused:
		closed.Control, closed.Message = controlApproval, NotRunMessage("a person refused it")
	case eventlog.OutcomeOK:
		closed.Message = "The call was interrupted and its result is lost. A person confirmed that it took effect."
	case eventlog.OutcomeNotRun:
		closed.Message = "The call was interrupted. A person confirmed that it did not take effect."
	default:
		closed.Message = "The call was interrupted. " + EffectUnknown
	}
	closed.Message = strings.TrimSpace(closed.Message + " " + call.Why)
	return closed
}
