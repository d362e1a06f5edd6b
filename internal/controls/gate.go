package controls

import (
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
)

// Judgement is what the controls say at one gate.
type Judgement struct {
	// Advice is the warnings and reminders.
	Advice []*eventlog.Ruled
	// Ruling decides the gate. It is nil for a turn that may begin.
	Ruling *eventlog.Ruled
	// Missing lists the data that the controls needed and the session has not recorded.
	Missing []MissingData
	// FailedSafe is set if Ruling holds the session back only because such data is missing.
	FailedSafe bool
	// Waits is set, and nothing else is, if a call cannot be judged until the others of its reply have finished.
	Waits bool
	// Limit is how long a reply the budgets can pay for, at a gate before a model call.
	Limit eventlog.OutputLimit
	// Answers caches what the rules said in [Policy.AtCall], for [Policy.AtStart] to reuse.
	Answers Answers
}

// MissingData is something that a control needs to know, and the session has not recorded.
type MissingData struct {
	Control string
	What    string
}

// AtTurn asks the controls whether the next turn may begin, or a summary, handoff or review before it. The tally counts
// each control's earlier rulings. It is the state's own, except in a backtest, which keeps one for the policy that it
// tries.
func (p *Policy) AtTurn(s *fold.State, tally *fold.Tally) (j Judgement) {
	if !s.Mode().UsesModel() {
		return j
	}
	p.judgeBudgets(&j, s, tally, beforeTurn, "")
	if j.Ruling == nil {
		p.judgeDrift(&j, tally, p.turnDetectors, detectorInput{state: s})
	}
	if j.Ruling == nil && s.MustRecheck() {
		message := "The work was interrupted here. Before you rely on them, check these again:\n- " + strings.Join(s.Progress().Recheck, "\n- ")
		j.add(&eventlog.Ruled{Control: fold.ControlRecheck, Verdict: eventlog.VerdictRemind, Message: message})
	}
	return j
}

// AtCall judges the next call of a reply. The rules are asked first. A call that they let through may still be held
// back by a drift control, then by the limits on children, and then by a budget.
func (p *Policy) AtCall(s *fold.State, tally *fold.Tally, call *fold.Call) Judgement {
	var answers Answers
	j := p.judgeRulesAndDrift(tally, &when.Scope{Subject: subject.Self(s), Call: call}, &answers)
	if j.Ruling.Verdict.Admits() {
		j.add(p.file.Children.judge(subject.Self(s), call).Ruling)
		p.askAncestors(&j, s, call.ID, func(above *Policy, ancestor subject.Subject) Judgement {
			return above.file.Children.judge(ancestor, call)
		})
	}
	if j.Ruling.Verdict.Admits() && s.Mode().UsesModel() {
		p.judgeBudgets(&j, s, tally, beforeCall, call.ID)
	}
	p.finish(&j, s)
	j.Missing, j.Answers = append(j.Missing, p.missingCounts(s, call)...), answers
	return j
}

func (p *Policy) judgeRulesAndDrift(tally *fold.Tally, scope *when.Scope, known *Answers) Judgement {
	s, call := scope.State, scope.Call
	j := p.judgeAllRules(scope, known)
	if j.Ruling.Verdict.Admits() {
		detectors := p.callDetectors
		if scope.Starting {
			detectors = p.startDetectors(s, tally)
		}
		p.judgeDrift(&j, tally, detectors, detectorInput{state: s, call: call, starting: scope.Starting, siblings: scope.Siblings})
		p.askAncestors(&j, s, call.ID, func(above *Policy, ancestor subject.Subject) Judgement {
			return above.judgeAncestorScope(ancestor, call)
		})
	}
	return j
}

// finish completes the judgement of a call, once every control has been asked.
func (p *Policy) finish(j *Judgement, s *fold.State) {
	if !j.Ruling.Verdict.Admits() {
		j.Advice = nil // advice is only for a call that runs
	}
	if j.Ruling.Verdict == eventlog.VerdictAsk {
		j.Ruling.Until = p.ApprovalDeadline(s)
	}
}

// ApprovalDeadline is when a request for approval that is made now would lapse, or zero for never.
// In a child, that is after the shortest timeout that it or an ancestor has.
func (p *Policy) ApprovalDeadline(s *fold.State) eventlog.Time {
	timeout := p.file.Approval.Timeout
	for ancestor := range subject.Ancestors(s) {
		above, err := p.policyOf(ancestor)
		if err == nil && above.file.Approval.Timeout != "" && (timeout == "" || above.file.Approval.Timeout.duration() < timeout.duration()) {
			timeout = above.file.Approval.Timeout
		}
	}
	if timeout == "" || s.Now() == 0 {
		return 0
	}
	return s.Now().Add(eventlog.DurationOf(timeout.duration()))
}

func (j *Judgement) add(r *eventlog.Ruled) {
	switch {
	case r == nil:
	case r.Advises():
		j.Advice = append(j.Advice, r)
	default:
		j.Ruling, j.FailedSafe = r, false
	}
}

// Effect is a tool's own declaration, or else what the policy says of it, or else a write.
func (p *Policy) Effect(s *fold.State, tool string) eventlog.Effect {
	switch def, _ := s.Tool(tool); {
	case def.Effect != "":
		return def.Effect
	case p.file.Effects.Read.match(tool):
		return eventlog.EffectRead
	case p.file.Effects.Idempotent.match(tool):
		return eventlog.EffectIdempotent
	}
	return eventlog.EffectWrite
}
