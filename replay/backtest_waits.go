package replay

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

// beforeWait takes the events about failures, approvals and interrupted calls.
func (b *backtest) beforeWait(e eventlog.Event) {
	switch body := e.Body.(type) {
	case *eventlog.Retried:
		b.afterFailure(body)
	case *eventlog.AuxCallFailed:
		if call := b.state.AuxCall(); call != nil && call.Control == body.Control { // otherwise a strike or a stop ended it
			b.afterFailure(nil)
		}
	case *eventlog.Ended:
		if body.Reason.Failure() {
			b.afterFailure(nil)
		}
	case *eventlog.Ruled:
		delete(b.approvalDeadlines, body.Call)
		if body.Verdict == eventlog.VerdictAsk {
			b.approvalDeadlines[body.Call] = b.policy.ApprovalDeadline(b.state)
		}
	case *eventlog.CallHeld:
		b.approvalDeadlines[body.Call] = b.policy.ApprovalDeadline(b.state)
	case *eventlog.ApprovalGiven:
		b.compareWait(body.Call, e.At)
	case *eventlog.StopRequested:
		for _, call := range b.state.Batch() {
			b.compareWait(call.ID, e.At)
		}
	case *eventlog.CallClosed:
		b.compareWait(body.Call, e.At)
		b.compareRerun(body.Call)
	case *eventlog.CallStarted:
		b.compareRerun(body.Call)
	case *eventlog.CallDoubted:
		b.compareRerun(body.Call)
	}
}

// afterFailure compares the recorded response to a model's failure with the candidate's. nil stands for giving up.
// Another program retries by its own rules, which no policy sets.
func (b *backtest) afterFailure(recorded *eventlog.Retried) {
	if b.state.Phase() != fold.PhaseFailed || b.state.Mode().Observed() {
		return
	}
	now := b.policy.AtFailure(b.state)
	if now != nil {
		b.result.matched[now.Control]++
	}
	b.differs(cmp.Or(now, recorded, &eventlog.Retried{}).Control, "", retryVerdict(recorded), retryVerdict(now))
}

func retryVerdict(retried *eventlog.Retried) string {
	switch {
	case retried == nil:
		return string(eventlog.VerdictStop)
	case retried.Fallback:
		return "fallback"
	case retried.Back:
		return "first model"
	}
	return "retry"
}

// compareWait compares whether a wait for approval had lapsed when it ended, in the recording and under the candidate.
func (b *backtest) compareWait(id string, at eventlog.Time) {
	lapses, held := b.approvalDeadlines[id]
	delete(b.approvalDeadlines, id)
	call := b.state.Call(id)
	if !held || call == nil || call.Stage != fold.StageHeld || call.NeedsRuling() {
		return
	}
	if judged := b.judged[id]; call.Ruling.Verdict == eventlog.VerdictAsk && (judged == nil || judged.now.Verdict != eventlog.VerdictAsk) {
		return // The candidate would not have asked.
	}
	lapsed, wouldLapse := call.Until != 0 && call.Until <= at, lapses != 0 && lapses <= at
	if wouldLapse {
		b.result.matched[policy.ControlApproval]++
	}
	b.differs(policy.ControlApproval, id, either(lapsed, "lapse", "wait"), either(wouldLapse, "lapse", "wait"))
}

// compareRerun compares whether an interrupted call may run again, if the policy is what decides the tool's effect.
func (b *backtest) compareRerun(id string) {
	call := b.state.Call(id)
	if call == nil || call.Stage != fold.StageInterrupted || call.Outdated || call.Child != "" || call.Completion != nil {
		return
	}
	if def, _ := b.state.Tool(call.Tool); def.Effect == "" {
		b.differs("effects", id, either(call.Effect.Repeatable(), "rerun", "doubt"), either(b.policy.Effect(b.state, call.Tool).Repeatable(), "rerun", "doubt"))
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// differs compares a gate at which any difference changes the session's course.
func (b *backtest) differs(control, call, was, now string) {
	b.result.evaluated++
	if was != now {
		b.changed(control, call, was, now, "")
	}
}

func (b *backtest) changed(control, call, was, now, message string) {
	f := findingAt(b.state, call)
	f.Control, f.Was, f.Now, f.Message, f.Evidence = control, was, now, message, b.evidence
	b.result.Findings, b.evidence = append(b.result.Findings, f), EvidenceShadow
}
