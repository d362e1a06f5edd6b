package decide

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// Whatever keeps an interim reply from being made, such as a budget or a model that is down, only gives that reply up.
// Ending the session would give up the calls that wait, and the next turn meets the same obstacle anyway.

const interimTask = "Some of your calls are still waiting, as their results say. Reply to the user now, in text only: " +
	"you cannot call a tool, or change or withdraw a call, until the wait is over. Do not say that a waiting call has succeeded."

// beginInterim begins a reply to what the user has said while the calls wait, if one is due.
func beginInterim(s *fold.State) decisions {
	if !s.InterimDue() || s.LatestTime() < s.Attempts().Until {
		return nil
	}
	return decided(&eventlog.AuxCallBegan{Control: controlInterim, Purpose: eventlog.PurposeInterim, Task: interimTask})
}

// continueInterim takes an interim reply through its phases.
func continueInterim(s *fold.State, p *controls.Policy) decisions {
	switch phase := s.Phase(); {
	case phase == fold.PhaseAsked:
		return nil
	case len(s.Strikes()) > 0:
		failed := failInterim(controls.ControlOperator, "An operator struck a message meanwhile.")
		failed.Again = true
		return decided(failed)
	case phase == fold.PhaseBegun:
		return askForInterim(s, p)
	case phase == fold.PhaseReplied:
		return commitInterim(s)
	}
	if again := p.AtFailure(s); again != nil {
		return decided(again)
	}
	return decided(failInterim(controlInterim, "The model failed: "+s.Failure().Error))
}

func askForInterim(s *fold.State, p *controls.Policy) decisions {
	j := p.AtRequest(s, s.Tally())
	if j.Ruling != nil {
		return decided(failInterim(j.Ruling.Control, j.Ruling.Message))
	}
	next, passed := consult(s, eventlog.PointBeforeModel, nil, func(control, why string) decisions { return decided(failInterim(control, why)) })
	if !passed {
		return next
	}
	return decided(requestOf(s, j.Limit))
}

// commitInterim accepts the model's reply if it is whole, is only text, and passes the BeforeCommit hook.
func commitInterim(s *fold.State) decisions {
	reject := func(control, why string, again bool) decisions {
		rejected := &eventlog.ReplyRejected{Control: control, Message: "Your last reply was rejected, and the user will not get it. The reason: " + why}
		if again && s.InterimRejections() < s.Setup().Revisions {
			return decided(rejected)
		}
		return decided(rejected, failInterim(control, why))
	}
	reply := s.Reply()
	text := reply.Content.Text()
	switch {
	case reply.Finish != eventlog.FinishComplete:
		return reject(controlInterim, "The model did not finish it.", false)
	case len(reply.Content.Calls()) > 0: // its text may tell of what those calls were to do
		return reject(controlInterim, "It called a tool, and none can run until the wait is over.", true)
	case strings.TrimSpace(text) == "":
		return reject(controlInterim, "It had no text.", true)
	}
	next, passed := consult(s, eventlog.PointBeforeCommit, nil, func(control, why string) decisions { return reject(control, why, true) })
	if !passed {
		return next
	}
	return decided(&eventlog.InterimReplied{Text: text})
}

func failInterim(control, why string) *eventlog.AuxCallFailed {
	return &eventlog.AuxCallFailed{Control: control, Purpose: eventlog.PurposeInterim, Message: why}
}
