package policy

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/policy/internal/when"
)

// AtStart judges a call again just before it starts, against its [projector.State.Siblings] and whatever else has happened
// since [Policy.AtCall] let it through. The stricter verdict stands, so the judgement is empty unless it has something to add.
//
// If siblings that have not finished could change the answer, the judgement only says that the call must wait for them.
func (p *Policy) AtStart(s *projector.State, tally *projector.Tally, call *projector.Call, siblings []*projector.Call) Judgement {
	if len(siblings) == 0 && call.RuledAt == s.Head().Seq { // nothing has happened since
		return Judgement{}
	}
	finished := slices.DeleteFunc(slices.Clone(siblings), func(c *projector.Call) bool { return !c.Finished() })
	j := p.judgeAgain(tally, when.Scope{State: s, Call: call, Starting: true, Siblings: finished})
	j.dropAnswered(call)
	if len(finished) == len(siblings) {
		return j
	}
	ifAllRun := p.judgeAgain(tally, when.Scope{State: s, Call: call, Starting: true, Siblings: siblings})
	needsOutcomes := ifAllRun.Ruling.Undecided
	ifAllRun.dropAnswered(call)
	return Judgement{Waits: needsOutcomes || j.objects() || ifAllRun.objects()}
}

func (p *Policy) judgeAgain(tally *projector.Tally, scope when.Scope) Judgement {
	s, call := scope.State, scope.Call
	j := p.judgeRulesAndDrift(tally, scope)
	hasWorked := slices.ContainsFunc(scope.Siblings, func(c *projector.Call) bool { return c.Finished() && c.Outcome.Ran() })
	if j.Ruling.Verdict.Admits() && hasWorked && !s.Setup().Program {
		advice := j.Advice
		p.judgeBudgets(&j, s, tally, beforeStart, call.ID)
		j.Advice = advice // a budget's warning is for the next turn to give
	}
	p.finish(&j, s)
	for _, ruled := range append(slices.Clip(j.Advice), j.Ruling) {
		ruled.Again = true
	}
	return j
}

// dropAnswered takes out a ruling that says nothing new: an allow, or a request for an approval that the call has.
func (j *Judgement) dropAnswered(call *projector.Call) {
	r := j.Ruling
	if r.Verdict == eventlog.VerdictAllow || r.Verdict == eventlog.VerdictAsk && call.Lifted(projector.Hold{Control: r.Control, Message: r.Message}) {
		j.Ruling, j.Blind = nil, false
	}
}

func (j *Judgement) objects() bool { return j.Ruling != nil || len(j.Advice) > 0 }
