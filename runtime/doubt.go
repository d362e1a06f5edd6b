package runtime

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// maxStarts keeps a call that brings its process down from doing so for ever. It is part of the rules.
const maxStarts = 3

// settleInterrupted deals with a call that started and then lost its driver.
func settleInterrupted(s *projector.State, p *policy.Policy, call *projector.Call) eventlog.Decision {
	effect := p.Effect(s, call.Tool)
	if repeatable := effect == eventlog.EffectRead || effect == eventlog.EffectIdempotent; repeatable && call.Starts < maxStarts {
		return &eventlog.CallStarted{Call: call.ID}
	}
	return &eventlog.CallDoubted{Call: call.ID}
}

// closeAnswered tells the model what a person said of a call.
func closeAnswered(call *projector.Call) *eventlog.CallClosed {
	closed := &eventlog.CallClosed{Call: call.ID, Control: controlDoubt, Outcome: call.Outcome}
	switch call.Outcome {
	case eventlog.OutcomeRefused:
		closed.Control, closed.Message = controlApproval, notRunMessage("a person refused it")
	case eventlog.OutcomeOK:
		closed.Message = "The call was interrupted and its result is lost. A person confirmed that it took effect."
	case eventlog.OutcomeNotRun:
		closed.Message = "The call was interrupted. A person confirmed that it did not take effect."
	default:
		closed.Message = "The call was interrupted. It is not known whether it took effect."
	}
	closed.Message = strings.TrimSpace(closed.Message + " " + call.Why)
	return closed
}
