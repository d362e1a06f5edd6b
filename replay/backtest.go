package replay

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/replay/internal/candidates"
)

// Backtest folds a recording, and at each gate that it passed through asks the candidate's controls.
// It is inconclusive if there was no such gate, or if an edit has yet to find the control that it names.
func Backtest(session string, events iter.Seq2[eventlog.Event, error], candidate *Candidate) Result {
	result := backtestOf(session, events, candidate, inlineAlone)
	judgeTogether([]*Result{&result})
	if err := candidate.inner().Err(); err != nil {
		result.doubt(err.Error())
	}
	return result.alone()
}

func backtestOf(session string, events iter.Seq2[eventlog.Event, error], c *Candidate, inline int) Result {
	b := backtest{
		candidate: c.inner(), state: fold.NewKeepingCalls(session), evidence: EvidenceExact,
		result: Result{matched: map[string]int{}}, judged: map[string]*judgedCall{}, spent: map[string]eventlog.StopReason{},
		lapses: map[string]eventlog.Time{}, reported: map[string]Remainder{},
	}
	err := applyEach(b.state, events, inline, b.before)
	if b.policy != nil && err == nil { // a session too short to reach a second gate lacks it all the same
		b.lacks(b.policy.AtTurn(b.state, &b.tally))
		b.lacksMemory()
		b.lacksWindow()
	}
	b.result.moments, b.result.policy = b.timeline.end(b.state), b.policy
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
	starts   []*startGate // that are yet to be compared
	gate     gate         // being read, if inGate is set
	inGate   bool
	limit    eventlog.OutputLimit // that the candidate's budgets put on the reply that is awaited
	evidence Evidence
	taken    [stages]bool // the steps before this turn that have been compared
	timeline timeline

	judged   map[string]*judgedCall         // the calls of this turn
	lapses   map[string]eventlog.Time       // when the candidate would stop waiting for each that was held
	spent    map[string]eventlog.StopReason // the budgets that have stopped the session
	cut      *Remainder                     // what a stop is cutting off
	cutBy    eventlog.StopReason
	reported map[string]Remainder // what each child has used
}

type judgedCall struct {
	was, now   *eventlog.Ruled
	finding    int              // the index of the finding that its ruling made, or -1
	remindedBy []string         // the candidate's controls
	answers    controls.Answers // until the call has started
}

func (b *backtest) before(e eventlog.Event) {
	b.beforeTurn()
	b.compare(e)
	b.afterEvent(e)
	if b.evidence == EvidenceShadow && b.result.partedAt == 0 {
		b.result.partedAt = max(e.At, b.state.Latest())
	}
}

func (b *backtest) compare(e eventlog.Event) {
	if start, ok := e.Body.(*eventlog.Started); ok {
		b.started(start)
	}
	if amended, ok := e.Body.(*eventlog.Amended); ok && b.state.Keyed(e.Key) == 0 {
		b.follow(amended.Policy)
	}
	if b.policy == nil || b.state.Understood() != nil || b.state.Keyed(e.Key) > 0 {
		return
	}
	if _, forked := e.Body.(*eventlog.Forked); forked || e.Observed && b.state.Started().Origin == nil {
		b.tally.Apply(e.Body, b.state.Counts().Turns) // a fork's copy of its parent is history, and its gates were the parent's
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
			b.addSteps(stages, false)
		}
		if !body.Again {
			b.recorded(body.Call, body)
		}
	case *eventlog.TurnBegan:
		b.addSteps(stages, false)
		b.recorded("", nil)
		b.addSteps(stages, true)
		clear(b.judged)
	case *eventlog.ReplyCommitted:
		clear(b.taken[stageClip:])
	case *eventlog.UserSpoke:
		b.userSpoke(body)
	case *eventlog.ModelReplied:
		b.replied(body)
		b.compareCuts(body)
	case *eventlog.CallClosed:
		if body.Outcome == eventlog.OutcomeRefused || e.Observed && !body.Outcome.Ran() {
			b.refused(body.Call, e.Observed)
		}
	}
}

// follow takes the policy that the session has from here on.
func (b *backtest) follow(recorded string) {
	var err error
	if b.policy, err = b.candidate.PolicyFor(recorded); err != nil {
		b.result.gap(err.Error())
		return
	}
	b.policy = b.policy.WithAncestors(b.candidate.PolicyFor) // a child's ancestors are under the candidate too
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
	b.timeline.follow(b.policy, own)
}

func (b *backtest) started(start *eventlog.Started) {
	b.follow(start.Policy)
	if b.policy != nil && start.Origin != nil && start.Origin.HiddenCalls && b.policy.LimitsCalls() {
		b.result.gap("some tool calls are written as text or in an unknown form, where no control can see them")
		b.evidence = EvidenceShadow
	}
}

// recorded takes a recorded ruling, or nil for a turn that began. The first of a gate comes
// while the state is as the recorded controls saw it, so that is when the candidate is asked.
func (b *backtest) recorded(call string, ruled *eventlog.Ruled) {
	if !b.inGate {
		b.gate, b.inGate = b.gateAt(call), true
		p := b.unspent()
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
	b.close(&b.gate)
	b.inGate = false
}

func (b *backtest) gateAt(call string) gate {
	return gate{at: placeOf(b.state, call), ownControls: b.own}
}

// unspent is the candidate without its spent budgets, which would stop at every later gate too, and that is no news.
func (b *backtest) unspent() *controls.Policy {
	if len(b.spent) == 0 {
		return b.policy
	}
	return b.policy.WithoutBudgets(slices.Collect(maps.Keys(b.spent))...)
}

func (b *backtest) close(g *gate) {
	if g.at.Call != "" || g.was.Ruling != nil || len(g.was.Advice) > 0 || b.policy.LimitsTurns() {
		b.result.evaluated++
	}
	ruling := g.now.Ruling
	// A blind ruling is no evidence, and a session that a spent budget holds would not go on past a recorded stop.
	if g.now.Blind || len(b.spent) > 0 && g.was.Ruling != nil && g.was.Ruling.Verdict == eventlog.VerdictStop {
		g.now.Ruling, ruling = g.was.Ruling, nil
	}
	b.count(g.now.Advice...)
	b.count(ruling)
	g.at.Evidence = b.evidence
	was, now := g.rulings()
	earlier := b.judged[g.at.Call]
	if earlier != nil && earlier.was.Verdict == was.Verdict && earlier.now.Verdict == now.Verdict {
		earlier.was, earlier.now = was, now
		b.lacks(g.now) // the call is judged again after a change, and is no news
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
		b.decided(&findings[decisive], ruling)
		decisive += len(b.result.Findings)
	}
	b.result.Findings = append(b.result.Findings, findings...)
	b.lacks(g.now)
	if g.heldByLuck() {
		b.result.gap(g.now.Ruling.Control + ": " + g.now.Ruling.Message)
	}
	if len(g.now.Lacks) > 0 || g.changesCourse() {
		b.evidence = EvidenceShadow
	}
	return decisive
}

func (b *backtest) lacks(j controls.Judgement) {
	for _, lack := range j.Lacks {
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

// decided follows up a finding about the ruling that decides a gate.
func (b *backtest) decided(f *Finding, now *eventlog.Ruled) {
	switch {
	case now == nil:
	case now.Verdict == eventlog.VerdictAsk:
		f.AssumedGranted = true
	case now.Verdict == eventlog.VerdictStop:
		if !slices.Contains([]eventlog.StopReason{eventlog.StopPolicy, eventlog.StopDrift}, now.Reason) {
			b.spent[now.Control] = now.Reason
		}
		if b.cut == nil {
			b.cut = noRemainder()
			f.After = b.cut
		}
		if !b.cutBy.Final() {
			b.cutBy = now.Reason
		}
	}
}

func (b *backtest) userSpoke(spoke *eventlog.UserSpoke) {
	b.tally.Apply(spoke, b.state.Counts().Turns)
	b.taken[stageRecall] = false
	maps.DeleteFunc(b.spent, func(_ string, reason eventlog.StopReason) bool { return !reason.Final() })
	if !b.cutBy.Final() {
		b.cut = nil
	}
}

func (b *backtest) replied(reply *eventlog.ModelReplied) {
	switch {
	case b.cut == nil || b.state.Setup().Program:
	case b.state.Errand() != nil:
		b.cut.add(Remainder{Tokens: new(cmp.Or(reply.Usage, new(eventlog.Usage)).Total())})
	case reply.Usage == nil:
		b.cut.add(Remainder{Turns: 1, TurnsWithoutUsage: 1})
	default:
		b.cut.add(Remainder{Turns: 1, Tokens: new(reply.Usage.Total())})
	}
}

// refused takes a call that a person, or the harness of a transcript, would not let run.
func (b *backtest) refused(call string, imported bool) {
	switch judged := b.judged[call]; {
	case judged == nil:
	case judged.now.Verdict == eventlog.VerdictAsk && judged.finding >= 0:
		b.result.Findings[judged.finding].AssumedGranted = false // the answer is known
	case judged.now.Verdict == eventlog.VerdictAllow && imported: // that harness's own prompts are taken to stay in place
		if b.policy.LimitsCalls() {
			b.result.refusedAllowed++
		}
	case judged.now.Verdict == eventlog.VerdictAllow:
		b.evidence = EvidenceShadow // the call would have run, and the recording has no result for it
	}
}
