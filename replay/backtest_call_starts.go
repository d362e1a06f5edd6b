package replay

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// startGate is the gate just before a call starts, where the call is judged again. Unlike the call's first gate, it
// leaves no event unless a control objects. The candidate may also have to wait for results that the recording did not
// wait for.
type startGate struct {
	gate
	siblings []string // the ids of the calls that it is judged against
	asked    bool     // the candidate has answered
}

// beforeStart opens and closes start gates. It takes every event, since any may bring a result that the candidate waits
// for.
func (b *backtest) beforeStart(e eventlog.Event) {
	if ruled, ok := e.Body.(*eventlog.Ruled); ok && ruled.Again {
		b.ruledAgain(ruled)
		return
	}
	switch body := e.Body.(type) {
	case *eventlog.CallStarted:
		b.reachStart(b.state.Call(body.Call))
	case *eventlog.CallClosed:
		if e.Observed && body.Outcome.Ran() { // A transcript records no start for a call that has no result.
			b.reachStart(b.state.Call(body.Call))
		}
	case *eventlog.TurnEnded:
		for i, batch := 0, b.state.Batch(); i < len(batch); i++ {
			if judged := b.judged[batch[i].ID]; judged != nil && judged.startsOnlyUnderCandidate() {
				b.reachStart(&batch[i])
			}
		}
	}
	if _, asks := e.Body.(*eventlog.CheckAsked); len(b.starts) == 0 || asks {
		return
	}
	b.starts = slices.DeleteFunc(b.starts, func(g *startGate) bool {
		if !b.askAtStart(g) {
			return false
		}
		b.closeStart(g)
		return true
	})
}

// reachStart opens a call's start gate, or returns the one that is open. It returns nil for a call that has started
// before, or that was never judged.
func (b *backtest) reachStart(call *fold.Call) *startGate {
	if call == nil || call.Starts > 0 || b.judged[call.ID] == nil {
		return nil
	}
	if g := b.openStart(call.ID); g != nil {
		return g
	}
	g := &startGate{gate: b.gateAt(call.ID)}
	for _, sibling := range b.state.Siblings(call) {
		// A later call of the reply counts only if it would have gone first under the candidate. It would not have if
		// it still waits at its own start gate, or if only the recording kept this call back.
		if sibling.Position < call.Position || b.openStart(sibling.ID) == nil && !call.Finished() {
			g.siblings = append(g.siblings, sibling.ID)
		}
	}
	b.starts = append(b.starts, g)
	return g
}

func (b *backtest) openStart(call string) *startGate {
	if i := slices.IndexFunc(b.starts, func(g *startGate) bool { return g.at.Call == call }); i >= 0 {
		return b.starts[i]
	}
	return nil
}

// ruledAgain asks the candidate while the state is still as the recorded controls saw it.
func (b *backtest) ruledAgain(ruled *eventlog.Ruled) {
	g := b.reachStart(b.state.Call(ruled.Call))
	if g == nil {
		return
	}
	if b.askAtStart(g); ruled.Advises() {
		g.was.Advice = append(g.was.Advice, ruled)
	} else {
		g.was.Ruling = ruled
	}
}

// askAtStart asks the candidate at a start gate, and reports whether the gate can be closed. It cannot while the
// candidate waits for other calls, or for a hook's review of a result.
func (b *backtest) askAtStart(g *startGate) bool {
	recorded, judged := b.state.Call(g.at.Call), b.judged[g.at.Call]
	if g.asked || recorded == nil || !judged.now.Verdict.Admits() {
		return true
	}
	if slices.ContainsFunc(b.state.UnansweredChecks(), func(c fold.Check) bool { return c.Point == eventlog.PointAfterTool }) {
		return false
	}
	siblings, ids := make([]*fold.Call, 0, len(g.siblings)), g.siblings
	for i, batch := 0, b.state.Batch(); i < len(batch) && len(ids) > 0; i++ {
		if batch[i].ID == ids[0] {
			siblings, ids = append(siblings, &batch[i]), ids[1:]
		}
	}
	if g.now = b.withoutExhausted().AtStart(b.state, &b.tally, judged.asCandidateSees(*recorded), siblings, judged.answers); g.now.Waits {
		return false
	}
	if g.now.FailedSafe { // A ruling made without the facts that it needs proves nothing.
		g.now.Ruling = g.was.Ruling
	} else {
		b.count(g.now.Ruling)
	}
	b.count(g.now.Advice...)
	g.asked = true
	return true
}

// startsOnlyUnderCandidate reports whether the recorded first gate refused or held the call, where the candidate lets it go
// on.
func (j *judgedCall) startsOnlyUnderCandidate() bool {
	return !j.was.Again && (j.was.Closes() || j.was.Verdict == eventlog.VerdictAsk && j.now.Verdict == eventlog.VerdictAllow)
}

// asCandidateSees returns the call with the candidate's reminders and holds in place of the recorded ones.
func (j *judgedCall) asCandidateSees(call fold.Call) *fold.Call {
	call.RemindedBy, call.Cleared = j.remindedBy, nil
	if j.now.Verdict != eventlog.VerdictAsk {
		call.Approved = false
		return &call
	}
	call.Cleared = []fold.Hold{{Control: j.now.Control, Message: j.now.Message}}
	return &call
}

// closeStart compares a call's final verdicts. They replace the verdicts of its first gate, and any finding about
// those.
func (b *backtest) closeStart(g *startGate) {
	judged := b.judged[g.at.Call]
	judged.answers = nil
	if !judged.now.Verdict.Admits() { // The recorded reminders were about a call that runs.
		g.was.Advice = nil
	}
	decides := g.was.Ruling != nil || g.now.Ruling != nil
	stopped := judged.now.Verdict == eventlog.VerdictStop // That stop comes before any call runs, so its finding stands.
	if stopped || !decides && len(g.was.Advice)+len(g.now.Advice) == 0 {
		b.addGaps(g.now)
		return
	}
	g.at.Evidence = b.evidence
	judged.noteReminders(g.now.Advice)
	if !decides {
		b.report(&g.gate, nil)
		return
	}
	g.was.Ruling, g.now.Ruling = cmp.Or(g.was.Ruling, judged.was), cmp.Or(g.now.Ruling, judged.now)
	first, second := judged.finding, b.report(&g.gate, g.now.Ruling)
	judged.was, judged.now, judged.finding = g.was.Ruling, g.now.Ruling, second
	switch findings := b.result.Findings; {
	case first < 0:
	case second < 0:
		b.withdraw(first)
	default: // The two runs still diverge at the first gate.
		findings[second].Evidence = findings[first].Evidence
		findings[first], judged.finding = findings[second], first
		b.withdraw(second)
	}
}

// withdraw removes a finding, and corrects the indexes of those after it.
func (b *backtest) withdraw(finding int) {
	r := &b.result
	r.Findings = slices.Delete(r.Findings, finding, finding+1)
	if finding < len(r.tree.findingTimes) {
		r.tree.findingTimes = slices.Delete(r.tree.findingTimes, finding, finding+1)
	}
	for _, judged := range b.judged {
		if judged.finding > finding {
			judged.finding--
		}
	}
}

func (j *judgedCall) noteReminders(advice []*eventlog.Ruled) {
	for _, a := range advice {
		if a.Verdict == eventlog.VerdictRemind {
			j.remindedBy = append(j.remindedBy, a.Control)
		}
	}
}
