package runtime

import (
	"cmp"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// beginTurn also begins each further attempt at a turn, and each errand before it, so every model call passes the budgets.
// What changes the context at no cost comes first, since the budgets go by what is left of it.
func beginTurn(s *fold.State, p *controls.Policy) decisions {
	if !s.Due() || s.Latest() < s.Attempts().Until || s.InFlight() {
		return nil
	}
	if strike := p.AtStrike(s); strike != nil {
		return decided(strike)
	}
	var begin eventlog.Decision = &eventlog.TurnBegan{Turn: s.Turn()}
	if steps := p.AtContext(s, s.Tally()); len(steps) > 0 {
		begin = steps[0]
		if _, asksModel := begin.(*eventlog.ErrandBegan); !asksModel {
			return decided(begin)
		}
	}
	j := p.AtTurn(s, s.Tally())
	if j.Ruling != nil {
		return rulings(j)
	}
	if j.Limit.Tokens > 0 && len(s.Dismissed()) > 0 { // what is left is not known until those children have reported
		return nil
	}
	return append(rulings(j), begin)
}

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
	asked := &eventlog.ModelAsked{Request: s.Counts().ModelCalls + 1, Digest: s.Digest(), Model: s.Model(), Limit: j.Limit}
	if !s.Setup().Program {
		asked.Estimate = s.Estimate()
	}
	return decided(asked)
}

var reasonByFault = map[eventlog.Fault]eventlog.StopReason{
	eventlog.FaultPassing: eventlog.StopModelUnavailable,
	eventlog.FaultBreaker: eventlog.StopModelUnavailable,
	eventlog.FaultAuth:    eventlog.StopModelAuth,
	eventlog.FaultQuota:   eventlog.StopModelQuota,
	eventlog.FaultTooLong: eventlog.StopContextTooLong,
}

// retry lets the work go on without an errand that has failed, unless it is the account that needs mending.
// An outage ends the session too if the errand was to keep the context, which would otherwise be dropped for good.
func retry(s *fold.State, p *controls.Policy) decisions {
	if again := p.AtFailure(s); again != nil {
		return decided(again)
	}
	failure := s.Failure()
	// If the summary is refused too, the refusal that led to it was not for the length, and the context must stay.
	wrongGuess := s.Pressure().Guessed && failure.Fault == eventlog.FaultRequest
	errand := s.Errand()
	outage := errand != nil && errand.Purpose != eventlog.PurposeReview && failure.Fault.Passes() && s.Rules() != 1
	if errand != nil && failure.Fault != eventlog.FaultAuth && failure.Fault != eventlog.FaultQuota && !wrongGuess && !outage {
		return decided(&eventlog.ErrandFailed{Control: errand.Control, Purpose: errand.Purpose, Message: "The model failed: " + failure.Error})
	}
	reason := cmp.Or(reasonByFault[failure.Fault], eventlog.StopModelError)
	return end(s, &eventlog.Ended{Reason: reason, Control: controlReply, Message: p.WhyGivenUp(s)})
}

func concludeErrand(s *fold.State, p *controls.Policy) decisions {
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
