package decide

import (
	"cmp"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// beginTurn begins a turn, a further attempt at one, or an auxiliary call before one, such as a summary. So every model
// call passes the budgets here. Steps that shrink the context at no cost come first, since the budgets estimate the
// request from what is left.
func beginTurn(s *fold.State, p *controls.Policy) decisions {
	if !s.ReplyDue() || s.LatestTime() < s.Attempts().Until || s.InFlight() {
		return nil
	}
	if strike := p.AtStrike(s); strike != nil {
		return decided(strike)
	}
	var begin eventlog.Decision = &eventlog.TurnBegan{Turn: s.Turn()}
	if steps := p.AtContext(s, s.Tally()); len(steps) > 0 {
		begin = steps[0]
		if _, asksModel := begin.(*eventlog.AuxCallBegan); !asksModel {
			return decided(begin)
		}
	}
	j := p.AtTurn(s, s.Tally())
	if j.Ruling != nil {
		return rulings(j)
	}
	if j.Limit.Tokens > 0 && len(s.Dismissed()) > 0 { // the remaining budget is unknown until the stopped children report
		return nil
	}
	return append(rulings(j), begin)
}

// askModel makes the request of a turn that has begun, if the BeforeModel hook and the budgets allow it.
func askModel(s *fold.State, p *controls.Policy) decisions {
	if strike := p.AtStrike(s); strike != nil {
		return decided(strike)
	}
	next, passed := consult(s, eventlog.PointBeforeModel, nil, func(control, why string) decisions {
		return end(s, &eventlog.Ended{Reason: eventlog.StopRejected, Control: control, Message: why})
	})
	if !passed {
		return next
	}
	j := p.AtRequest(s, s.Tally())
	if stop := j.Ruling; stop != nil {
		return end(s, &eventlog.Ended{Reason: stop.Reason, Control: stop.Control, Message: stop.Message, Ancestor: stop.Ancestor})
	}
	return decided(requestOf(s, j.Limit))
}

func requestOf(s *fold.State, limit eventlog.OutputLimit) *eventlog.ModelAsked {
	asked := &eventlog.ModelAsked{Request: s.Counts().ModelCalls + 1, Digest: s.Digest(), Model: s.Model(), Limit: limit}
	if s.Mode().UsesModel() {
		asked.Estimate = s.Estimate()
	}
	return asked
}

var reasonByFault = map[eventlog.Fault]eventlog.StopReason{
	eventlog.FaultTransient: eventlog.StopModelUnavailable,
	eventlog.FaultBreaker:   eventlog.StopModelUnavailable,
	eventlog.FaultAuth:      eventlog.StopModelAuth,
	eventlog.FaultQuota:     eventlog.StopModelQuota,
	eventlog.FaultTooLong:   eventlog.StopContextTooLong,
}

// ReasonAfter is why a session ends if a fault of the model is not overcome.
func ReasonAfter(fault eventlog.Fault) eventlog.StopReason {
	return cmp.Or(reasonByFault[fault], eventlog.StopModelError)
}

// retry follows a failed model call. When the policy allows no further attempt, a failed turn ends the session.
//
// A failed auxiliary call is skipped instead, with these exceptions: the account needs mending, or the model is
// unavailable for a call that was to preserve the context, which would otherwise be dropped for good.
func retry(s *fold.State, p *controls.Policy) decisions {
	if again := p.AtFailure(s); again != nil {
		return decided(again)
	}
	failure := s.Failure()
	// If the summary is refused too, the refusal that led to it was not for the length, and the context must stay.
	wrongGuess := s.Pressure().Guessed && failure.Fault == eventlog.FaultRequest
	auxCall := s.AuxCall()
	outage := auxCall != nil && auxCall.Purpose != eventlog.PurposeReview && failure.Fault.Transient() && s.RulesVersion() != 1
	if auxCall != nil && failure.Fault != eventlog.FaultAuth && failure.Fault != eventlog.FaultQuota && !wrongGuess && !outage {
		return decided(&eventlog.AuxCallFailed{Control: auxCall.Control, Purpose: auxCall.Purpose, Message: "The model failed: " + failure.Error})
	}
	reason := ReasonAfter(failure.Fault)
	return end(s, &eventlog.Ended{Reason: reason, Control: controlReply, Message: p.WhyGivenUp(s)})
}

// concludeAuxCall hands the reply to an auxiliary call to the control that asked for it.
func concludeAuxCall(s *fold.State, p *controls.Policy) decisions {
	if strike := p.AtStrike(s); strike != nil {
		return decided(strike)
	}
	if s.CutOff(s.Reply()) {
		return endAtLimit(s)
	}
	return decided(p.AtAnswer(s))
}

// endAtLimit ends a session whose reply was cut off where the money ran out. None of that reply's calls runs.
func endAtLimit(s *fold.State) decisions {
	limit, _ := s.OutputLimit()
	message := fmt.Sprintf("The reply was cut off at %d tokens, which is all that %s could pay for.", limit.Tokens, limit.Control)
	if limit.Ancestor != "" {
		message += fmt.Sprintf(" The budget is that of session %s.", limit.Ancestor)
	}
	return end(s, &eventlog.Ended{Reason: limit.Reason, Control: limit.Control, Message: message, Ancestor: limit.Ancestor})
}
