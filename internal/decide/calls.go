package decide

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/schema"
)

// runCalls takes a committed reply to the end of its turn. Every call is judged before any starts, and again just
// before its own start.
func runCalls(s *fold.State, p *controls.Policy) decisions {
	if ended := endForReply(s); ended != nil {
		return end(s, ended)
	}
	open := false
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		if next := advance(s, p, &batch[i]); next != nil {
			return next
		}
		open = open || batch[i].Stage != fold.StageClosed
	}
	if !open {
		return concludeTurn(s)
	}
	var starts decisions
	for _, call := range s.ReadyCalls() {
		if next := judgeAtStart(s, p, call); next != nil {
			return next
		}
		if next, passed := checkBeforeStart(s, p, call); !passed {
			return next
		}
		if call.Stage == fold.StageAllowed {
			starts = append(starts, startOf(s, call, p.Effect(s, call.Tool)))
		}
	}
	if len(starts) == 0 {
		return beginInterim(s)
	}
	return starts
}

// advance makes the decisions about a call that need not wait for the calls before it. It returns nil if there are
// none.
func advance(s *fold.State, p *controls.Policy, call *fold.Call) decisions {
	switch held := call.Stage == fold.StageHeld; {
	case call.NeedsRuling():
		return judge(s, p, call)
	case call.Stage == fold.StageAnswered:
		return decided(closeAnswered(call))
	case call.Child != "" && (call.Stage == fold.StageInterrupted || call.Stage == fold.StageSuspended && s.Expired(call)):
		return decided(startOf(s, call, call.Effect)) // it is never in doubt: the child's own log says how far it has come
	case call.Stage == fold.StageInterrupted:
		return recoverCall(s, p, call)
	case call.Stage == fold.StageInDoubt && s.Expired(call):
		return reconcile(s, call)
	case call.Stage == fold.StageAwaiting && s.Expired(call):
		return decided(closeAwaiting(call, ControlWait, "in time"))
	case held && s.GrantFor(call) != "":
		return decided(&eventlog.CallCleared{Call: call.ID, Like: s.GrantFor(call)})
	case held && s.Expired(call):
		return decided(notRun(call, controls.ControlApproval, "nobody approved it in time"))
	}
	return nil
}

// judge gives a call its first ruling. The runtime's own checks come before the policy's.
func judge(s *fold.State, p *controls.Policy, call *fold.Call) decisions {
	def, defined := s.Tool(call.Tool)
	switch {
	case s.Reply().Finish == eventlog.FinishLength:
		return decided(notRun(call, controlArguments, "the reply was cut off"))
	case !defined:
		return decided(notRun(call, controlTools, "there is no tool of that name"))
	case strings.Contains(call.Args, eventlog.Masked) && p.Effect(s, call.Tool) != eventlog.EffectRead:
		// The tool would write the mask where the secret belongs.
		return decided(notRun(call, controlArguments, "its arguments hold a masked secret, and the tool would get only the mask. "+
			"Work around that text, or refer to the secret by its variable's name"))
	}
	if err := schema.Check(def.Schema, call.Args); err != nil {
		return decided(notRun(call, controlArguments, err.Error()))
	}
	if p.BlockedThisTurn(s, call) {
		return decided(notRun(call, s.BlockRuling().Control, "in this turn, only reads that you have not made before run"))
	}
	return rulings(p.AtCall(s, s.Tally(), call))
}

// judgeAtStart judges an allowed call again, in the light of what has run since. It returns nil if the ruling stands.
func judgeAtStart(s *fold.State, p *controls.Policy, call *fold.Call) decisions {
	if call.Stage != fold.StageAllowed {
		return nil
	}
	j := p.AtStart(s, s.Tally(), call, s.Siblings(call), nil)
	if j.Waits {
		return decided(&eventlog.CallDeferred{Call: call.ID})
	}
	return rulings(j)
}

// checkBeforeStart runs the checks that belong at the last moment, when the calls before this one have had their
// effects. A held call is only validated, so that nobody is asked to approve one that could not run.
func checkBeforeStart(s *fold.State, p *controls.Policy, call *fold.Call) (next decisions, passed bool) {
	hold := func(control, why string) decisions {
		if call.Stage == fold.StageHeld || call.Approved || slices.Contains(call.Cleared, fold.Hold{Control: control, Message: why}) {
			return nil
		}
		return decided(&eventlog.CallHeld{Call: call.ID, Control: control, Message: why, Until: p.ApprovalDeadline(s)})
	}
	ask := func(point eventlog.Point) (decisions, bool) {
		return consult(s, point, call, func(control, why string) decisions {
			if s.Check(point, call).Answer.Verdict == eventlog.VerdictAsk {
				return hold(control, why)
			}
			return decided(notRun(call, control, why))
		})
	}
	if next, passed := ask(eventlog.PointValidate); !passed || call.Stage == fold.StageHeld {
		return next, passed
	}
	if call.Copied && p.Effect(s, call.Tool) != eventlog.EffectRead {
		if next := hold(fold.ControlCopy, fold.CopiedCall); next != nil {
			return next, false
		}
	}
	if earlier := s.MayRepeat(call); earlier != "" && p.Effect(s, call.Tool) != eventlog.EffectRead {
		if next := hold(controlDoubt, "It may repeat "+earlier+", whose outcome is unknown."); next != nil {
			return next, false
		}
	}
	return ask(eventlog.PointBeforeTool)
}

func notRun(call *fold.Call, control, why string) *eventlog.CallClosed {
	return &eventlog.CallClosed{Call: call.ID, Control: control, Outcome: eventlog.OutcomeNotRun, Message: NotRunMessage(why)}
}

// NotRunMessage tells the model that its call was not run, and why.
func NotRunMessage(why string) string {
	return "The call was not run: " + strings.TrimSuffix(why, ".") + "."
}
