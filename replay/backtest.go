package replay

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/internal/candidates"
)

// Backtest folds a recording, and asks the candidate's controls at each gate that the recording passed through. The
// result is inconclusive if there was no such gate, or if an edit has not yet found the control that it names.
func Backtest(session string, events iter.Seq2[eventlog.Event, error], candidate *Candidate) Result {
	result := backtestOf(session, events, candidate, inlineAlone)
	judgeSystemLimits([]*Result{&result})
	if err := candidate.inner().Err(); err != nil {
		result.makeInconclusive(err.Error())
	}
	return result.standalone()
}

func backtestOf(session string, events iter.Seq2[eventlog.Event, error], c *Candidate, inline int) Result {
	b := backtest{
		candidate: c.inner(), state: fold.NewKeepingCalls(session), evidence: EvidenceExact,
		result: Result{matched: map[string]int{}}, judged: map[string]*judgedCall{}, exhausted: map[string]eventlog.StopReason{},
		approvalDeadlines: map[string]eventlog.Time{}, reported: map[string]Remainder{},
	}
	err := applyEach(b.state, events, inline, b.before)
	if b.policy != nil && err == nil { // A session too short to reach a second gate must report these gaps too.
		b.addGaps(b.policy.AtTurn(b.state, &b.tally))
		b.lacksMemory()
		b.lacksWindow()
	}
	b.result.meterEntries, b.result.policy = b.system.end(b.state), b.policy
	b.result.conclude(b.state, err)
	return b.result
}

type backtest struct {
	candidate *candidates.Candidate
	state     *fold.State // of the recording
	result    Result

	policy   *controls.Policy
	own      []string     // the controls of the session's own policy
	tally    fold.Tally   // of the candidate's rulings
	starts   []*startGate // the start gates that are yet to be compared
	gate     gate         // the gate whose recorded rulings are being read, if inGate is set
	inGate   bool
	limit    eventlog.OutputLimit // what the candidate's budgets allow the reply that is awaited
	evidence Evidence
	compared [stageCount]bool // the stages before this turn whose context steps have been compared
	system   systemUsage

	judged            map[string]*judgedCall         // the calls of this turn
	approvalDeadlines map[string]eventlog.Time       // for each held call, when the candidate would stop waiting for approval
	exhausted         map[string]eventlog.StopReason // the budgets that have stopped the session
	remainder         *Remainder                     // what the recording has used since the candidate's stop, or nil
	stoppedBy         eventlog.StopReason
	reported          map[string]Remainder // what each child has used
}

type judgedCall struct {
	was, now   *eventlog.Ruled
	finding    int              // the index of the finding that its ruling made, or -1
	remindedBy []string         // the candidate's controls that have added a reminder
	answers    controls.Answers // what the controls found at the first gate, kept until the call starts
}

func (b *backtest) before(e eventlog.Event) {
	b.beforeTurn()
	b.compare(e)
	b.afterEvent(e)
	if b.evidence == EvidenceShadow && b.result.divergedAt == 0 {
		b.result.divergedAt = max(e.At, b.state.LatestTime())
	}
}

func (b *backtest) compare(e eventlog.Event) {
	if start, ok := e.Body.(*eventlog.Started); ok {
		b.started(start)
	}
	if amended, ok := e.Body.(*eventlog.Amended); ok && b.state.SeqOfKey(e.Key) == 0 {
		b.usePolicy(amended.Policy)
	}
	if b.policy == nil || b.state.CheckVersion() != nil || b.state.SeqOfKey(e.Key) > 0 {
		return
	}
	if _, forked := e.Body.(*eventlog.Forked); forked || e.Observed && b.state.Mode().Driven() {
		b.tally.Apply(e.Body, b.state.Counts().Turns) // A fork's copy of its parent is history, and its gates were the parent's.
		return
	}
	b.beforeStart(e)
	b.beforeWait(e)
	b.beforeSystem(e)
	if b.beforeContext(e) {
		return
	}
	switch body := e.Body.(type) {
	case *eventlog.ModelAsked:
		b.requested(nil)
	case *eventlog.Ended:
		if body.Reason.Budget() && b.state.Phase() == fold.PhaseBegun {
			b.requested(&eventlog.Ruled{Control: body.Control, Verdict: eventlog.VerdictStop, Reason: body.Reason, Message: body.Message})
		}
	case *eventlog.Ruled:
		if body.Call == "" && !body.Advises() {
			b.addSteps(stageCount, false)
		}
		if !body.Again {
			b.recordedRuling(body.Call, body)
		}
	case *eventlog.TurnBegan:
		b.addSteps(stageCount, false)
		if b.state.GuardStop() == nil { // A client goes on after its guard's stop, and passes no gate then.
			b.recordedRuling("", nil)
		}
		b.addSteps(stageCount, true)
		clear(b.judged)
	case *eventlog.ReplyCommitted:
		clear(b.compared[stageClip:])
	case *eventlog.UserSpoke:
		b.userSpoke(body)
	case *eventlog.CallCompleted:
		if b.state.IsAnswer(body) {
			b.userSpoke(&eventlog.UserSpoke{Content: body.Content})
		}
	case *eventlog.AuxCallFailed:
		if b.state.InInterim() && b.state.Phase() == fold.PhaseBegun && strings.HasPrefix(body.Control, "budget.") {
			b.requested(&eventlog.Ruled{Control: body.Control})
		}
	case *eventlog.ModelReplied:
		b.noteHidden(body.HiddenCalls)
		b.replied(body)
		b.compareCuts(body)
	case *eventlog.CallClosed:
		if body.Outcome == eventlog.OutcomeRefused || e.Observed && !body.Outcome.Ran() {
			b.refused(body.Call, e.Observed)
		}
	}
}

// usePolicy derives the candidate policy from the one that the session has from here on.
func (b *backtest) usePolicy(recorded string) {
	var err error
	if b.policy, err = b.candidate.PolicyFor(recorded); err != nil {
		b.result.gap(err.Error())
		return
	}
	b.policy = b.policy.WithAncestors(b.candidate.PolicyFor) // A child's ancestors are under the candidate too.
	for _, control := range b.policy.Controls() {
		if !slices.Contains(b.result.controls, control) {
			b.result.controls = append(b.result.controls, control)
		}
	}
	own, err := candidates.Own(recorded)
	if err == nil {
		b.own = own.Controls()
	}
	b.policy = b.policy.InPlaceOf(own)
	b.system.useLimits(b.policy, own)
}

func (b *backtest) started(start *eventlog.Started) {
	b.usePolicy(start.Policy)
	b.noteHidden(start.Origin != nil && start.Origin.HiddenCalls)
}

// noteHidden reports the gap that hidden calls leave, if there are any.
func (b *backtest) noteHidden(hiddenCalls bool) {
	if b.policy != nil && hiddenCalls && b.policy.LimitsCalls() {
		b.result.gap("some tool calls are written as text or in an unknown form, where no control can see them")
		b.evidence = EvidenceShadow
	}
}

// recordedRuling takes a recorded ruling, or nil for a turn that began. At a gate's first ruling, the state is as the
// recorded controls saw it, so that is when the candidate is asked.
func (b *backtest) recordedRuling(call string, ruled *eventlog.Ruled) {
	if !b.inGate {
		b.gate, b.inGate = b.gateAt(call), true
		p := b.withoutExhausted()
		if c := b.state.Call(call); c != nil {
			b.gate.now = p.AtCall(b.state, &b.tally, c)
		} else {
			b.gate.now = p.AtTurn(b.state, &b.tally)
		}
	}
	if ruled != nil && ruled.Advises() {
		b.gate.was.Advice = append(b.gate.was.Advice, ruled)
		return
	}
	b.gate.was.Ruling = ruled
	b.closeGate(&b.gate)
	b.inGate = false
}

func (b *backtest) gateAt(call string) gate {
	return gate{at: findingWithFullArgs(b.state, call), ownControls: b.own}
}

// withoutExhausted returns the candidate without the budgets that have already stopped the session. They would stop it
// at every later gate too, and each stop would be a finding.
func (b *backtest) withoutExhausted() *controls.Policy {
	if len(b.exhausted) == 0 {
		return b.policy
	}
	return b.policy.WithoutBudgets(slices.Collect(maps.Keys(b.exhausted))...)
}

func (b *backtest) closeGate(g *gate) {
	if g.at.Call != "" || g.was.Ruling != nil || len(g.was.Advice) > 0 || b.policy.LimitsTurns() {
		b.result.evaluated++
	}
	ruling := g.now.Ruling
	// The recorded ruling stands in two cases. A blind ruling, made without the facts that it needs, proves nothing.
	// And a session that an exhausted budget has stopped would not go on past a recorded stop.
	if g.now.FailedSafe || len(b.exhausted) > 0 && g.was.Ruling != nil && g.was.Ruling.Verdict == eventlog.VerdictStop {
		g.now.Ruling, ruling = g.was.Ruling, nil
	}
	b.count(g.now.Advice...)
	b.count(ruling)
	g.at.Evidence = b.evidence
	was, now := g.rulings()
	earlier := b.judged[g.at.Call]
	if earlier != nil && earlier.was.Verdict == was.Verdict && earlier.now.Verdict == now.Verdict {
		earlier.was, earlier.now = was, now
		b.addGaps(g.now) // The call was judged again after a change, with the same verdicts as before.
		return
	}
	decisive := b.report(g, ruling)
	if ruling != nil && g.at.Call != "" {
		b.judged[g.at.Call] = &judgedCall{was: was, now: ruling, finding: decisive, answers: g.now.Answers}
		b.judged[g.at.Call].noteReminders(g.now.Advice)
	}
}

// report adds a gate's findings, and returns the index of the one about its deciding ruling, or -1.
func (b *backtest) report(g *gate, ruling *eventlog.Ruled) int {
	findings, decisive := g.findings()
	if decisive >= 0 {
		findings[decisive].Undecided = ruling != nil && ruling.Undecided
		b.completeFinding(&findings[decisive], ruling)
		decisive += len(b.result.Findings)
	}
	b.result.Findings = append(b.result.Findings, findings...)
	b.addGaps(g.now)
	if g.heldOnlyByError() {
		b.result.gap(g.now.Ruling.Control + ": " + g.now.Ruling.Message)
	}
	if len(g.now.Missing) > 0 || g.changesCourse() {
		b.evidence = EvidenceShadow
	}
	return decisive
}

func (b *backtest) addGaps(j controls.Judgement) {
	for _, lack := range j.Missing {
		b.result.gap(lack.Control + ": " + lack.What)
	}
}

func (b *backtest) count(rulings ...*eventlog.Ruled) {
	for _, r := range rulings {
		if r != nil {
			b.tally.Apply(r, b.state.Counts().Turns)
			b.result.matched[r.Control]++
		}
	}
}

// completeFinding completes a finding about the ruling that decides a gate. After a stop, it starts to count what is cut off.
func (b *backtest) completeFinding(f *Finding, now *eventlog.Ruled) {
	switch {
	case now == nil:
	case now.Verdict == eventlog.VerdictAsk:
		f.AssumedGranted = true
	case now.Verdict == eventlog.VerdictStop:
		if !slices.Contains([]eventlog.StopReason{eventlog.StopPolicy, eventlog.StopDrift}, now.Reason) {
			b.exhausted[now.Control] = now.Reason
		}
		if b.remainder == nil {
			b.remainder = noRemainder()
			f.After = b.remainder
		}
		if !b.stoppedBy.Final() {
			b.stoppedBy = now.Reason
		}
	}
}

func (b *backtest) userSpoke(spoke *eventlog.UserSpoke) {
	b.tally.Apply(spoke, b.state.Counts().Turns)
	b.compared[stageRecall] = false
	maps.DeleteFunc(b.exhausted, func(_ string, reason eventlog.StopReason) bool { return !reason.Final() })
	if !b.stoppedBy.Final() {
		b.remainder = nil
	}
}

func (b *backtest) replied(reply *eventlog.ModelReplied) {
	switch {
	case b.remainder == nil || !b.state.Mode().UsesModel():
	case b.state.AuxCall() != nil:
		b.remainder.add(Remainder{Tokens: new(cmp.Or(reply.Usage, new(eventlog.Usage)).Total())})
	case reply.Usage == nil:
		b.remainder.add(Remainder{Turns: 1, TurnsWithoutUsage: 1})
	default:
		b.remainder.add(Remainder{Turns: 1, Tokens: new(reply.Usage.Total())})
	}
}

// refused takes a call that a person, or the harness of a transcript, did not allow to run.
func (b *backtest) refused(call string, imported bool) {
	switch judged := b.judged[call]; {
	case judged == nil:
	case judged.now.Verdict == eventlog.VerdictAsk && judged.finding >= 0:
		b.result.Findings[judged.finding].AssumedGranted = false // The answer is known.
	case judged.now.Verdict == eventlog.VerdictAllow && imported: // The harness is assumed to keep asking by itself.
		if b.policy.LimitsCalls() {
			b.result.refusedAllowed++
		}
	case judged.now.Verdict == eventlog.VerdictAllow:
		b.evidence = EvidenceShadow // The call would have run, and the recording has no result for it.
	}
}
