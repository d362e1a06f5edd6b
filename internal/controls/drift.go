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
	// Exempt tools are meant to be called again and again, as for polling. No detector counts a pattern that includes
	// one.
	Exempt   patterns  `json:"exempt"`
	Repeat   *repeat   `json:"repeat"`
	Cycle    *cycle    `json:"cycle"`
	Failures *failures `json:"failures"`
	Stall    *stall    `json:"stall"`
	Scope    *scope    `json:"scope"`
	Review   *review   `json:"review"`
}

const controlFailures, controlReview, controlScope = "drift.failures", "drift.review", "drift.scope"

// detector is one drift control. Its detect function says what is wrong in words for the model, or returns "".
type detector struct {
	control string
	then    escalation
	detect  func(*detectorInput) string
}

// detectorInput is what a detector looks at: the session's state, and the call if one is being judged.
type detectorInput struct {
	state   *fold.State
	subject subject.Subject
	policy  *Policy
	call    *fold.Call // nil before a turn
	// starting is set when the call is judged again just before it starts. The other calls of its reply, which are its
	// siblings, then count too.
	starting bool
	siblings []*fold.Call
	// since is how many turns had been taken when the control last ruled. sinceCall is the call that it ruled on, if
	// any.
	since     int
	sinceCall string
	missing   string
}

func (in *detectorInput) exempt(tool string) bool { return in.policy.file.Drift.Exempt.match(tool) }

// lacksContent reports whether arguments or results are missing from the recording, and notes that if so. A detector
// that compares them would otherwise find the missing ones equal.
func (in *detectorInput) lacksContent() bool {
	if when.LacksContent(in.state) {
		in.missing = string(when.NoContent)
	}
	return in.missing != ""
}

// latestCalls yields the recent calls, newest first. For a call that is starting, these begin with the siblings that
// come before it in the reply. A later sibling that happened to run first therefore breaks no pattern.
func (in *detectorInput) latestCalls(yield func(fold.CallRecord) bool) {
	for _, sibling := range slices.Backward(in.siblings) {
		if sibling.Position < in.call.Position && !yield(sibling.Record()) {
			return
		}
	}
	for _, t := range slices.Backward(in.state.RecentCalls()) {
		if !yield(t) {
			return
		}
	}
}

// startDetectors returns the detectors for a call that is about to start. These include drift.failures, so that a run
// of failures is stopped in the middle of a reply, with two exceptions. A correction that only speaks to the model
// waits for the next turn, when the model can read it. And in a turn that is already blocked, the model has been told
// that new reads will run.
func (p *Policy) startDetectors(s *fold.State, tally *fold.Tally) []detector {
	if f := p.file.Drift.Failures; f != nil && s.BlockRuling() == nil {
		if step := f.Then.next(tally, controlFailures); step != eventlog.VerdictRemind && step != eventlog.VerdictReplan {
			return append(slices.Clip(p.callDetectors), detector{controlFailures, f.Then, f.detect})
		}
	}
	return p.callDetectors
}

// detectors returns the detectors that judge a call, and those that are asked before a turn, each in order.
func (d *drift) detectors() (atCall, atTurn []detector) {
	if d.Scope != nil {
		atCall = append(atCall, detector{controlScope, d.Scope.Then, d.Scope.detect})
	}
	if d.Repeat != nil {
		atCall = append(atCall, detector{"drift.repeat", d.Repeat.Then, d.Repeat.detect})
	}
	if d.Cycle != nil {
		atCall = append(atCall, detector{"drift.cycle", d.Cycle.Then, d.Cycle.detect})
	}
	if d.Failures != nil {
		atTurn = append(atTurn, detector{controlFailures, d.Failures.Then, d.Failures.detect})
	}
	if d.Stall != nil {
		atTurn = append(atTurn, detector{"drift.stall", d.Stall.Then, d.Stall.detect})
	}
	if d.Review != nil {
		atTurn = append(atTurn, detector{controlReview, d.Review.Then, d.Review.detect})
	}
	return atCall, atTurn
}

// escalation lists a control's escalating actions: the first for its first hit since the user spoke, the second for the
// second. The last one repeats.
type escalation []eventlog.Verdict

var corrections = []eventlog.Verdict{
	eventlog.VerdictRemind, eventlog.VerdictReplan, eventlog.VerdictBlock, eventlog.VerdictRollback,
	eventlog.VerdictCompact, eventlog.VerdictReset, eventlog.VerdictPause, eventlog.VerdictStop,
}

func (l escalation) valid() error {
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

func (l escalation) next(tally *fold.Tally, control string) eventlog.Verdict {
	return l[min(tally.SinceMessage[control], len(l)-1)]
}

func inRange(key string, n, least, most int64) error {
	if n < least || n > most {
		return strictyaml.InKey(key, fmt.Errorf("want a number from %d to %d", least, most))
	}
	return nil
}

// judgeDrift asks the detectors in turn, until one decides the gate.
func (p *Policy) judgeDrift(j *Judgement, tally *fold.Tally, detectors []detector, about detectorInput) {
	if len(detectors) == 0 {
		return
	}
	s, call, in := about.state, about.call, new(about)
	for _, d := range detectors {
		if call != nil && slices.Contains(call.RemindedBy, d.control) { // judging a call again must not escalate
			continue
		}
		if !s.Mode().UsesModel() && d.control != controlScope { // a program cannot drift, but it must keep to the scope
			continue
		}
		in.subject, in.policy, in.missing = subject.Self(s), p, ""
		in.since, in.sinceCall = tally.Last[d.control], tally.LastCall[d.control]
		found := d.detect(in)
		if in.missing != "" {
			j.Missing = append(j.Missing, MissingData{d.control, in.missing})
		}
		if found == "" {
			continue
		}
		ruled := p.correction(in, d.control, d.then.next(tally, d.control), found)
		j.add(ruled)
		if !ruled.Advises() {
			return
		}
	}
}

const tryAnotherWay = "Try another way, or say what keeps you from going on."

func (p *Policy) correction(in *detectorInput, control string, verdict eventlog.Verdict, found string) *eventlog.Ruled {
	r := &eventlog.Ruled{Control: control, Verdict: verdict, Message: found}
	if in.call != nil {
		r.Call = in.call.ID
	}
	switch {
	case in.call == nil || verdict == eventlog.VerdictRemind || verdict == eventlog.VerdictStop:
	case verdict == eventlog.VerdictRollback || verdict == eventlog.VerdictReset: // the model will no longer see the call
		r.Message += fmt.Sprintf(" That call, %s %.200s, was not run this time.", in.call.Tool, in.call.Args)
	default:
		r.Message += " It was not run."
	}
	switch verdict {
	case eventlog.VerdictStop:
		r.Reason = eventlog.StopDrift
	case eventlog.VerdictRemind:
		r.Message += " " + tryAnotherWay + "\n" + p.compactor.Reminder(in.state)
	case eventlog.VerdictReplan:
		r.Message += " Write a new plan, starting from what is confirmed, and make its first call in the same reply.\n" +
			p.compactor.Reminder(in.state) + "\n" + window.Progress(in.state)
	case eventlog.VerdictBlock:
		if in.call == nil {
			r.Message += " In this turn, only reads that you have not made before will run."
		}
		r.Message += " " + tryAnotherWay
	default:
	}
	r.Message = strings.TrimSpace(r.Message)
	return r
}

// BlockedThisTurn reports whether a block that was ruled before this turn keeps a call from running.
func (p *Policy) BlockedThisTurn(s *fold.State, call *fold.Call) bool {
	if s.BlockRuling() == nil {
		return false
	}
	made := call.Fingerprint()
	return p.Effect(s, call.Tool) != eventlog.EffectRead || slices.ContainsFunc(s.RecentCalls(), func(t fold.CallRecord) bool { return t.Call == made })
}

// review has a model judge the work against the goal.
type review struct {
	Every int64      `json:"every"`
	Then  escalation `json:"then"`
}

func (r *review) Check() error {
	return cmp.Or(inRange("every", r.Every, 1, 1_000_000), r.Then.valid())
}

func (r *review) due(s *fold.State) bool {
	turns := int64(s.Counts().Turns)
	return r != nil && turns > 0 && turns%r.Every == 0
}

func (r *review) detect(in *detectorInput) string {
	latest, turns := in.state.Review(), in.state.Counts().Turns
	if !r.due(in.state) || latest.Turn != turns || in.since == turns || latest.Verdict == nil || latest.Verdict.OnTrack {
		return ""
	}
	return strings.TrimSpace("A review found that the work has strayed from the goal. " + latest.Verdict.Reason)
}
