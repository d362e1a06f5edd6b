package runtime

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy"
)

// RulesVersion is recorded in each claim. It rises whenever [Decide] would answer a state differently.
const RulesVersion = 1

// The runtime's own controls, which no policy can turn off.
const (
	controlReply     = "runtime.reply"
	controlTools     = "runtime.tools"
	controlArguments = "runtime.arguments"
	controlApproval  = "runtime.approval"
	controlDoubt     = "runtime.in_doubt"
)

// Decide returns the runtime's next decisions, or none if the session must wait for an input.
// The caller applies them all, and asks again.
//
// It is pure: it has no clock, randomness or I/O, and changes nothing. Running, resuming and
// exact replay differ only in where their inputs come from.
func Decide(s *projector.State, p *policy.Policy) []eventlog.Decision {
	if _, standing := s.Claim(); !standing {
		return nil
	}
	if halt := s.Halt(); halt != nil {
		return end(s, &eventlog.Ended{Reason: halt.Reason, Control: halt.Control, Message: halt.Message})
	}
	switch s.Phase() {
	case projector.PhaseIdle:
		return beginTurn(s, p)
	case projector.PhaseBegun:
		return decided(&eventlog.ModelAsked{Request: s.Counts().ModelCalls + 1, Digest: s.Digest()})
	case projector.PhaseFailed:
		return end(s, &eventlog.Ended{Reason: eventlog.StopModelError, Control: controlReply, Message: s.Failure()})
	case projector.PhaseReplied:
		return commitReply(s)
	case projector.PhaseActing:
		return act(s, p)
	default:
		return nil
	}
}

func decided(decisions ...eventlog.Decision) []eventlog.Decision { return decisions }

func rulings(j policy.Judgement) (decisions []eventlog.Decision) {
	for _, advice := range j.Advice {
		decisions = append(decisions, advice)
	}
	if j.Ruling != nil {
		decisions = append(decisions, j.Ruling)
	}
	return decisions
}

func beginTurn(s *projector.State, p *policy.Policy) []eventlog.Decision {
	if !s.Due() {
		return nil
	}
	j := p.AtTurn(s, s.Tally())
	if j.Ruling != nil {
		return rulings(j)
	}
	return append(rulings(j), &eventlog.TurnBegan{Turn: s.Turn()})
}

func commitReply(s *projector.State) []eventlog.Decision {
	commit := new(eventlog.ReplyCommitted)
	for i := range s.Reply().Content.Calls() {
		commit.Calls = append(commit.Calls, eventlog.CallID(s.Session(), s.Turn(), i+1))
	}
	return decided(commit)
}

// act takes a committed reply to the end of its turn. Every call is judged before any starts.
func act(s *projector.State, p *policy.Policy) []eventlog.Decision {
	batch := s.Batch()
	if ended := ending(s.Reply().Finish, len(batch)); ended != nil {
		return end(s, ended)
	}
	open := false
	for i := range batch {
		switch call := &batch[i]; call.Stage {
		case projector.StageProposed:
			return judge(s, p, call)
		case projector.StageAnswered:
			return decided(closeAnswered(call))
		case projector.StageInterrupted:
			return decided(settleInterrupted(s, p, call))
		default:
			open = open || call.Stage != projector.StageClosed
		}
	}
	if !open {
		return decided(&eventlog.TurnEnded{})
	}
	var starts []eventlog.Decision
	for _, id := range s.Ready() {
		starts = append(starts, &eventlog.CallStarted{Call: id})
	}
	return starts
}

// ending says why a reply ends the session, or is nil if its calls carry the session on.
func ending(finish eventlog.Finish, calls int) *eventlog.Ended {
	if calls > 0 && (finish == eventlog.FinishComplete || finish == eventlog.FinishLength) {
		return nil
	}
	ended := &eventlog.Ended{Control: controlReply}
	switch finish {
	case eventlog.FinishComplete:
		ended.Reason = eventlog.StopFinalAnswer
	case eventlog.FinishLength:
		ended.Reason = eventlog.StopTruncated
	case eventlog.FinishRefusal:
		ended.Reason = eventlog.StopRefusal
	default:
		ended.Reason, ended.Message = eventlog.StopModelError, fmt.Sprintf("The reply ended for an unknown reason: %.80q.", finish)
	}
	return ended
}

// end gives each open call an outcome first. None has started, since whatever ends a session comes before that.
func end(s *projector.State, ended *eventlog.Ended) (decisions []eventlog.Decision) {
	for _, call := range s.Batch() {
		if call.Stage != projector.StageClosed {
			decisions = append(decisions, notRun(&call, ended.Control, "the session stopped first"))
		}
	}
	if s.Phase() == projector.PhaseActing {
		decisions = append(decisions, &eventlog.TurnEnded{})
	}
	return append(decisions, ended)
}

func judge(s *projector.State, p *policy.Policy, call *projector.Call) []eventlog.Decision {
	// IsValid also refuses a repeated key, which the policy and the tool might each read differently.
	args := jsontext.Value(call.Args)
	switch _, defined := s.Tool(call.Tool); {
	case s.Reply().Finish == eventlog.FinishLength:
		return decided(notRun(call, controlArguments, "the reply was cut off"))
	case !defined:
		return decided(notRun(call, controlTools, "there is no tool of that name"))
	case args.Kind() != '{' || !args.IsValid():
		return decided(notRun(call, controlArguments, "its arguments are not a valid JSON object"))
	}
	return rulings(p.AtCall(s, s.Tally(), call))
}

func notRun(call *projector.Call, control, why string) *eventlog.CallClosed {
	return &eventlog.CallClosed{Call: call.ID, Control: control, Outcome: eventlog.OutcomeNotRun, Message: notRunMessage(why)}
}

func notRunMessage(why string) string { return "The call was not run: " + why + "." }
