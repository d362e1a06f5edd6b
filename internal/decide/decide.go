package decide

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
)

// RulesVersion is recorded in each claim. It rises whenever [Next] would answer a state differently. A session is
// decided by the version that its latest claim names, so that older recordings replay exactly.
const RulesVersion = 2

// The runtime's own controls, which no policy can turn off.
const (
	controlReply     = "runtime.reply"
	controlTools     = "runtime.tools"
	controlArguments = "runtime.arguments"
	controlApproval  = "runtime.approval"
	controlDoubt     = "runtime.in_doubt"
	controlResult    = "runtime.result"
	controlInterim   = "runtime.interim"
)

// ControlWait closes a suspended call, with its result or at its deadline.
const ControlWait = "runtime.wait"

type decisions = []eventlog.Decision

func decided(made ...eventlog.Decision) decisions { return made }

// Next returns the runtime's next decisions, or none if the session must wait for an input. It changes nothing: the
// caller applies all the decisions to the state, and asks again.
func Next(s *fold.State, p *controls.Policy) []eventlog.Decision {
	if _, claimed := s.Claim(); !claimed {
		return nil
	}
	if completed := closeCompleted(s); completed != nil {
		return completed
	}
	if next, passed := runAfterToolHook(s); !passed { // this comes early, since even a stop puts the results in the history
		return next
	}
	if halt := s.StopRuling(); halt != nil {
		return end(s, &eventlog.Ended{Reason: halt.Reason, Control: halt.Control, Message: halt.Message, Ancestor: halt.Ancestor})
	}
	if stop := s.Stopping(); stop != nil {
		return end(s, &eventlog.Ended{Reason: stop.Reason, Control: controls.ControlOperator, Message: stop.Why})
	}
	if ended := endWithChild(s); ended != nil {
		return end(s, ended)
	}
	if s.Pausing() != nil || s.Paused() != nil {
		return pause(s)
	}
	if held, next := waitOrPause(s); held {
		return next
	}
	if next, passed := checkWorld(s); !passed {
		return next
	}
	if s.InInterim() {
		return continueInterim(s, p)
	}
	return continueTurn(s, p)
}

// continueTurn takes a turn, or an auxiliary call before one, to its next phase.
func continueTurn(s *fold.State, p *controls.Policy) decisions {
	switch s.Phase() {
	case fold.PhaseIdle:
		return beginTurn(s, p)
	case fold.PhaseBegun:
		return askModel(s, p)
	case fold.PhaseFailed:
		return retry(s, p)
	case fold.PhaseReplied:
		if s.AuxCall() != nil {
			return concludeAuxCall(s, p)
		}
		return commitReply(s)
	case fold.PhaseActing:
		if s.CutOff(s.Reply()) {
			return endAtLimit(s)
		}
		return runCalls(s, p)
	default:
		return nil
	}
}

// pause follows an operator's request to pause, once nothing is in flight. Every such point is safe, since all that
// came before it is stored.
func pause(s *fold.State) decisions {
	if s.Paused() != nil || s.Ended() != nil || s.InFlight() {
		return nil
	}
	return decided(&eventlog.Paused{Control: controls.ControlOperator, Message: s.Pausing().Why})
}

// waitOrPause reports whether the session is held up by a drift control's pause, by a paused child, or by a limit on
// all sessions. In each case the effects in flight finish first.
func waitOrPause(s *fold.State) (held bool, next decisions) {
	ruling, child := s.Correction(), s.PausedChild()
	pauses := ruling != nil && ruling.Verdict == eventlog.VerdictPause
	switch throttled, _ := s.Throttled(); {
	case !pauses && child == nil && throttled == nil:
		return false, nil
	case s.InFlight():
		return true, nil
	case pauses:
		return true, decided(&eventlog.Paused{Control: ruling.Control, Message: ruling.Message})
	case child != nil:
		return true, decided(pauseWithChild(child))
	case throttled.Refused && s.InInterim():
		return true, decided(failInterim(throttled.Control, throttled.Message))
	case throttled.Refused:
		return true, end(s, &eventlog.Ended{Reason: eventlog.StopSystemLimit, Control: throttled.Control, Message: throttled.Message})
	}
	return true, nil
}

// rulings lists a judgement as decisions: its advice, and then its ruling.
func rulings(j controls.Judgement) (made decisions) {
	for _, advice := range j.Advice {
		made = append(made, advice)
	}
	if j.Ruling != nil {
		made = append(made, j.Ruling)
	}
	return made
}

// commitReply accepts the model's reply into the history and gives its calls their ids, unless a hook rejects the
// reply.
func commitReply(s *fold.State) decisions {
	next, passed := consult(s, eventlog.PointBeforeCommit, nil, func(control, why string) decisions {
		rejected := &eventlog.ReplyRejected{Control: control, Message: "Your last reply was rejected, and none of its calls ran. The reason: " + why}
		if s.Revisions().Rejected < s.Setup().Revisions {
			return decided(rejected)
		}
		return decided(rejected, &eventlog.Ended{Reason: eventlog.StopRejected, Control: control, Message: why})
	})
	if !passed {
		return next
	}
	commit := new(eventlog.ReplyCommitted)
	for _, block := range s.Reply().Content {
		if block.Call != nil {
			commit.Calls = append(commit.Calls, idgen.Call(s.Session(), s.Turn(), len(commit.Calls)+1))
		}
	}
	return decided(commit)
}
