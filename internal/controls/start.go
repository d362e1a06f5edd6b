package controls

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
)

// AtStart judges a call again just before it starts, against its [fold.State.Siblings] and whatever else has happened
// since [Policy.AtCall] let it through. The stricter verdict stands, so the judgement is empty unless it has something to add.
//
// If siblings that have not finished could change the answer, the judgement only says that the call must wait for them.
// A caller that has kept the first judgement may pass its [Answers] as known.
func (p *Policy) AtStart(s *fold.State, tally *fold.Tally, call *fold.Call, siblings []*fold.Call, known Answers) Judgement {
	if len(siblings) == 0 && call.RuledAt == s.Head().Seq { // nothing has happened since
		return Judgement{}
	}
	known = slices.Clip(known)
	finished := slices.DeleteFunc(slices.Clone(siblings), func(c *fold.Call) bool { return !c.Finished() })
	j := p.judgeAgain(tally, &when.Scope{Subject: subject.Self(s), Call: call, Starting: true, Siblings: finished}, &known)
	j.dropAnswered(call)
	if len(finished) == len(siblings) {
		return j
	}
	if j.hasObjection() {
		return Judgement{Waits: true}
	}
	for _, supposed := range mayRunTogether(siblings) {
		j = p.judgeAgain(tally, &when.Scope{Subject: subject.Self(s), Call: call, Starting: true, Siblings: supposed}, &known)
		needsOutcomes := j.Ruling.Undecided
		if j.dropAnswered(call); needsOutcomes || j.hasObjection() {
			return Judgement{Waits: true}
		}
	}
	return Judgement{}
}

// maxHeldTried bounds the work for a reply with very many calls that wait for approval.
const maxHeldTried = 8

// mayRunTogether lists the sets of siblings that may turn out to run. The first has all of them. Since a person may
// refuse any that waits for approval, there is also a set without each of those, and one without all of them.
func mayRunTogether(siblings []*fold.Call) [][]*fold.Call {
	isHeld := func(c *fold.Call) bool { return c.Stage == fold.StageHeld }
	sets := [][]*fold.Call{siblings}
	for i, sibling := range siblings {
		if isHeld(sibling) && len(sets) <= maxHeldTried {
			sets = append(sets, slices.Delete(slices.Clone(siblings), i, i+1))
		}
	}
	if len(sets) > 2 {
		sets = append(sets, slices.DeleteFunc(slices.Clone(siblings), isHeld))
	}
	return sets
}

func (p *Policy) judgeAgain(tally *fold.Tally, scope *when.Scope, known *Answers) Judgement {
	s, call := scope.State, scope.Call
	j := p.judgeRulesAndDrift(tally, scope, known)
	hasWorked := slices.ContainsFunc(scope.Siblings, func(c *fold.Call) bool { return c.Finished() && c.Outcome.Ran() })
	if j.Ruling.Verdict.Admits() && hasWorked && s.Mode().UsesModel() {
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

// dropAnswered removes a ruling that adds nothing: an allow, or a request for an approval that the call already has.
func (j *Judgement) dropAnswered(call *fold.Call) {
	r := j.Ruling
	if r.Verdict == eventlog.VerdictAllow || r.Verdict == eventlog.VerdictAsk && call.HoldLifted(fold.Hold{Control: r.Control, Message: r.Message}) {
		j.Ruling, j.FailedSafe = nil, false
	}
}

func (j *Judgement) hasObjection() bool { return j.Ruling != nil || len(j.Advice) > 0 }
