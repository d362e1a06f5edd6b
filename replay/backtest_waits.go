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
	case *eventlog.ErrandFailed:
		b.afterFailure(nil)
	case *eventlog.Ended:
		if body.Reason.Failure() {
			b.afterFailure(nil)
		}
	case *eventlog.Ruled:
		delete(b.lapses, body.Call)
		if body.Verdict == eventlog.VerdictAsk {
			b.lapses[body.Call] = b.policy.ApprovalLapses(b.state)
		}
	case *eventlog.CallHeld:
		b.lapses[body.Call] = b.policy.ApprovalLapses(b.state)
	case *eventlog.ApprovalGiven:
		b.waited(body.Call, e.At)
	case *eventlog.StopRequested:
		for _, call := range b.state.Batch() {
			b.waited(call.ID, e.At)
		}
	case *eventlog.CallClosed:
		b.waited(body.Call, e.At)
		b.settled(body.Call)
	case *eventlog.CallStarted:
		b.settled(body.Call)
	case *eventlog.CallDoubted:
		b.settled(body.Call)
	}
}

// afterFailure compares what was done about a model's failure, which is nil for giving up, with what the candidate would do.
func (b *backtest) afterFailure(recorded *eventlog.Retried) {
	if b.state.Phase() != fold.PhaseFailed {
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

// waited compares how a wait for approval ended with where it would then have stood under the candidate.
func (b *backtest) waited(id string, at eventlog.Time) {
	lapses, held := b.lapses[id]
	delete(b.lapses, id)
	call := b.state.Call(id)
	if !held || call == nil || call.Stage != fold.StageHeld || call.Unjudged() {
		return
	}
	if judged := b.judged[id]; call.Ruling.Verdict == eventlog.VerdictAsk && (judged == nil || judged.now.Verdict != eventlog.VerdictAsk) {
		return // the candidate would not have asked
	}
	lapsed, wouldLapse := call.Until != 0 && call.Until <= at, lapses != 0 && lapses <= at
	if wouldLapse {
		b.result.matched[policy.ControlApproval]++
	}
	b.differs(policy.ControlApproval, id, either(lapsed, "lapse", "wait"), either(wouldLapse, "lapse", "wait"))
}

// settled compares whether an interrupted call may run again, where that is for the policy's effects to say.
func (b *backtest) settled(id string) {
	call := b.state.Call(id)
	if call == nil || call.Stage != fold.StageInterrupted || call.Outdated || call.Child != "" {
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

// differs takes a gate at which any difference changes the session's course.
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
