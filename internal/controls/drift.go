package controls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/controls/window"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

type drift struct {
	// Exempt tools are meant to be called again and again. No heuristic counts a pattern that has one in it.
	Exempt   patterns  `json:"exempt"`
	Repeat   *repeat   `json:"repeat"`
	Cycle    *cycle    `json:"cycle"`
	Failures *failures `json:"failures"`
	Stall    *stall    `json:"stall"`
	Scope    *scope    `json:"scope"`
	Review   *review   `json:"review"`
}

const controlFailures, controlReview, controlScope = "drift.failures", "drift.review", "drift.scope"

// detector is one drift control. finds says what is wrong, in words for the model, or nothing.
type detector struct {
	control string
	then    ladder
	finds   func(*detectorInput) string
}

// detectorInput is what a detector looks at.
type detectorInput struct {
	*fold.State
	subject subject.Subject
	policy  *Policy
	call    *fold.Call // nil before a turn
	// starting is set when the call is judged again just before it starts, against its siblings too.
	starting bool
	siblings []*fold.Call
	// since is the turns that had been taken when the control last ruled, and sinceCall the call that it ruled on, if any.
	since     int
	sinceCall string
	lacks     string
}

func (v *detectorInput) exempt(tool string) bool { return v.policy.file.Drift.Exempt.match(tool) }

// lacksContent keeps a detector that compares arguments and results from taking those that are missing to be equal.
func (v *detectorInput) lacksContent() bool {
	if when.LacksContent(v.State) {
		v.lacks = string(when.NoContent)
	}
	return v.lacks != ""
}

// latestCalls goes back through the trail from its end, which for a call that is starting is its siblings.
// The trail keeps a reply's order, so a later sibling that happened to run first breaks no pattern.
func (v *detectorInput) latestCalls(yield func(fold.TrailCall) bool) {
	for _, sibling := range slices.Backward(v.siblings) {
		if sibling.Place < v.call.Place && !yield(sibling.Traced()) {
			return
		}
	}
	for _, t := range slices.Backward(v.Trail()) {
		if !yield(t) {
			return
		}
	}
}

// atStart is the detectors for a call that is about to start. A run of failures does not wait for the end of the reply,
// unless its correction only speaks to the model, which cannot hear it before then. In a turn that is blocked already,
// the model has been told that new reads will run.
func (p *Policy) atStart(s *fold.State, tally *fold.Tally) []detector {
	if f := p.file.Drift.Failures; f != nil && s.Barred() == nil {
		if step := f.Then.next(tally, controlFailures); step != eventlog.VerdictRemind && step != eventlog.VerdictReplan {
			return append(slices.Clip(p.atCall), detector{controlFailures, f.Then, f.finds})
		}
	}
	return p.atCall
}

// detectors are those that are asked about a call, and those that are asked before a turn, each in order.
func (d *drift) detectors() (atCall, atTurn []detector) {
	if d.Scope != nil {
		atCall = append(atCall, detector{controlScope, d.Scope.Then, d.Scope.finds})
	}
	if d.Repeat != nil {
		atCall = append(atCall, detector{"drift.repeat", d.Repeat.Then, d.Repeat.finds})
	}
	if d.Cycle != nil {
		atCall = append(atCall, detector{"drift.cycle", d.Cycle.Then, d.Cycle.finds})
	}
	if d.Failures != nil {
		atTurn = append(atTurn, detector{controlFailures, d.Failures.Then, d.Failures.finds})
	}
	if d.Stall != nil {
		atTurn = append(atTurn, detector{"drift.stall", d.Stall.Then, d.Stall.finds})
	}
	if d.Review != nil {
		atTurn = append(atTurn, detector{controlReview, d.Review.Then, d.Review.finds})
	}
	return atCall, atTurn
}

// ladder is what a control does at its first hit since the user spoke, at its second, and at its end, at every later one.
type ladder []eventlog.Verdict

var corrections = []eventlog.Verdict{
	eventlog.VerdictRemind, eventlog.VerdictReplan, eventlog.VerdictBlock, eventlog.VerdictRollback,
	eventlog.VerdictCompact, eventlog.VerdictReset, eventlog.VerdictPause, eventlog.VerdictStop,
}

func (l ladder) valid() error {
	if len(l) == 0 {
		return strictyaml.InKey("then", errors.New("is required: a list such as [remind, block, stop]"))
	}
	for _, step := range l {
		if err := oneOf("then", step, corrections...); err != nil {
			return err
		}
	}
	return nil
}

func (l ladder) next(tally *fold.Tally, control string) eventlog.Verdict {
	return l[min(tally.SinceMessage[control], len(l)-1)]
}

func inRange(key string, n, least, most int64) error {
	if n < least || n > most {
		return strictyaml.InKey(key, fmt.Errorf("want a number from %d to %d", least, most))
	}
	return nil
}

// judgeDrift asks the detectors in turn, until one decides the gate.
func (p *Policy) judgeDrift(j *Judgement, tally *fold.Tally, detectors []detector, v detectorInput) {
	s, call := v.State, v.call
	for _, d := range detectors {
		if call != nil && slices.Contains(call.RemindedBy, d.control) { // a call that is judged again climbs no further
			continue
		}
		if s.Setup().Program && d.control != controlScope { // code does not wander, but it too keeps to the scope
			continue
		}
		v.subject, v.policy, v.lacks = subject.Self(s), p, ""
		v.since, v.sinceCall = tally.Last[d.control], tally.LastCall[d.control]
		found := d.finds(&v)
		if v.lacks != "" {
			j.Lacks = append(j.Lacks, Lack{d.control, v.lacks})
		}
		if found == "" {
			continue
		}
		ruled := p.correction(&v, d.control, d.then.next(tally, d.control), found)
		j.add(ruled)
		if !ruled.Advises() {
			return
		}
	}
}

const tryAnotherWay = "Try another way, or say what keeps you from going on."

func (p *Policy) correction(v *detectorInput, control string, verdict eventlog.Verdict, found string) *eventlog.Ruled {
	r := &eventlog.Ruled{Control: control, Verdict: verdict, Message: found}
	if v.call != nil {
		r.Call = v.call.ID
	}
	switch {
	case v.call == nil || verdict == eventlog.VerdictRemind || verdict == eventlog.VerdictStop:
	case verdict == eventlog.VerdictRollback || verdict == eventlog.VerdictReset: // the model will no longer see the call
		r.Message += fmt.Sprintf(" That call, %s %.200s, was not run this time.", v.call.Tool, v.call.Args)
	default:
		r.Message += " It was not run."
	}
	switch verdict {
	case eventlog.VerdictStop:
		r.Reason = eventlog.StopDrift
	case eventlog.VerdictRemind:
		r.Message += " " + tryAnotherWay + "\n" + p.keeper.Reminder(v.State)
	case eventlog.VerdictReplan:
		r.Message += " Write a new plan, starting from what is confirmed, and make its first call in the same reply.\n" +
			p.keeper.Reminder(v.State) + "\n" + window.Progress(v.State)
	case eventlog.VerdictBlock:
		if v.call == nil {
			r.Message += " In this turn, only reads that you have not made before will run."
		}
		r.Message += " " + tryAnotherWay
	default:
	}
	r.Message = strings.TrimSpace(r.Message)
	return r
}

// Bars reports whether a block that was ruled before this turn keeps a call from running.
func (p *Policy) Bars(s *fold.State, call *fold.Call) bool {
	if s.Barred() == nil {
		return false
	}
	made := call.Fingerprint()
	return p.Effect(s, call.Tool) != eventlog.EffectRead || slices.ContainsFunc(s.Trail(), func(t fold.TrailCall) bool { return t.Call == made })
}

// review has a model judge the work against the goal.
type review struct {
	Every int64  `json:"every"`
	Then  ladder `json:"then"`
}

func (r *review) Check() error {
	return cmp.Or(inRange("every", r.Every, 1, 1_000_000), r.Then.valid())
}

func (r *review) due(s *fold.State) bool {
	turns := int64(s.Counts().Turns)
	return r != nil && turns > 0 && turns%r.Every == 0
}

func (r *review) finds(v *detectorInput) string {
	latest, turns := v.Review(), v.Counts().Turns
	if !r.due(v.State) || latest.Turn != turns || v.since == turns || latest.Verdict == nil || latest.Verdict.OnTrack {
		return ""
	}
	return strings.TrimSpace("A review found that the work has strayed from the goal. " + latest.Verdict.Reason)
}
