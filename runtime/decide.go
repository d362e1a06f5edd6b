package runtime

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

// RulesVersion is recorded in each claim. It rises whenever [Decide] would answer a state differently.
// A session is decided by the version that its latest claim names, so that older recordings replay exactly.
const RulesVersion = 2

// The runtime's own controls, which no policy can turn off.
const (
	controlReply     = "runtime.reply"
	controlTools     = "runtime.tools"
	controlArguments = "runtime.arguments"
	controlApproval  = "runtime.approval"
	controlDoubt     = "runtime.in_doubt"
	controlResult    = "runtime.result"
	controlOperator  = policy.ControlOperator
)

type decisions = []eventlog.Decision

func decided(made ...eventlog.Decision) decisions { return made }

// Decide returns the runtime's next decisions, or none if the session must wait for an input.
// The caller applies them all, and asks again.
//
// It is pure: it has no clock, randomness or I/O, and changes nothing. Running, resuming and
// exact replay differ only in where their inputs come from.
func Decide(s *fold.State, p *controls.Policy) []eventlog.Decision {
	if _, standing := s.Claim(); !standing {
		return nil
	}
	if next, passed := reviewResults(s); !passed { // first, since even a stop puts them in the history
		return next
	}
	if halt := s.StopRuling(); halt != nil {
		return end(s, &eventlog.Ended{Reason: halt.Reason, Control: halt.Control, Message: halt.Message, Ancestor: halt.Ancestor})
	}
	if stop := s.Stopping(); stop != nil {
		return end(s, &eventlog.Ended{Reason: stop.Reason, Control: controlOperator, Message: stop.Why})
	}
	if ended := endWithChild(s); ended != nil {
		return end(s, ended)
	}
	if s.Pausing() != nil || s.Paused() != nil {
		return pause(s)
	}
	if held, next := holdUp(s); held {
		return next
	}
	if next, passed := checkWorld(s); !passed {
		return next
	}
	switch s.Phase() {
	case fold.PhaseIdle:
		return beginTurn(s, p)
	case fold.PhaseBegun:
		return askModel(s, p)
	case fold.PhaseFailed:
		return retry(s, p)
	case fold.PhaseReplied:
		if s.Errand() != nil {
			return concludeErrand(s, p)
		}
		return commitReply(s)
	case fold.PhaseActing:
		if s.CutOff(s.Reply()) {
			return endAtLimit(s)
		}
		return act(s, p)
	default:
		return nil
	}
}

// pause lands once nothing is in flight. Every such point is safe, since all that came before it is stored.
func pause(s *fold.State) decisions {
	if s.Paused() != nil || s.Ended() != nil || s.InFlight() {
		return nil
	}
	return decided(&eventlog.Paused{Control: controlOperator, Message: s.Pausing().Why})
}

// holdUp is a drift control's pause, a child's, or the wait for a limit on all sessions. Each lets what is in flight finish.
func holdUp(s *fold.State) (held bool, next decisions) {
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
	case throttled.Refused:
		return true, end(s, &eventlog.Ended{Reason: eventlog.StopSystemLimit, Control: throttled.Control, Message: throttled.Message})
	}
	return true, nil
}

func rulings(j controls.Judgement) (made decisions) {
	for _, advice := range j.Advice {
		made = append(made, advice)
	}
	if j.Ruling != nil {
		made = append(made, j.Ruling)
	}
	return made
}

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
	for i := range s.Reply().Content.Calls() {
		commit.Calls = append(commit.Calls, eventlog.CallID(s.Session(), s.Turn(), i+1))
	}
	return decided(commit)
}
