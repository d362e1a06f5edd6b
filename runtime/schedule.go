package runtime

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// These are part of the rules: changing one changes what Decide answers.
const (
	maxConcurrentCalls = 8
	// maxStarts keeps a call that brings its process down from doing so for ever.
	maxStarts = 3
)

// startCalls starts allowed calls in order: one alone, or several that are all declared concurrent.
// A held call holds up no other. A call in doubt holds up all, since it may still be running somewhere.
func startCalls(s *projector.State) (starts []eventlog.Decision) {
	concurrent := func(call *projector.Call) bool {
		def, _ := s.Tool(call.Tool)
		return def.Concurrent
	}
	batch, running := s.Batch(), 0
	for i := range batch {
		if call := &batch[i]; call.Stage == projector.StageInDoubt || call.Stage == projector.StageRunning && !concurrent(call) {
			return nil
		} else if call.Stage == projector.StageRunning {
			running++
		}
	}
	for i := range batch {
		call := &batch[i]
		if call.Stage != projector.StageAllowed {
			continue
		}
		if running == maxConcurrentCalls || running > 0 && !concurrent(call) {
			break
		}
		running++
		if starts = append(starts, &eventlog.CallStarted{Call: call.ID}); !concurrent(call) {
			break
		}
	}
	return starts
}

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
