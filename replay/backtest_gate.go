package replay

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/runtime/policy"
)

// gate is what the recorded controls said at one gate, beside what the candidate's say.
type gate struct {
	at          Finding // where the gate is: see [findingWithFullArgs]
	was, now    controls.Judgement
	ownControls []string
}

// allowed stands in for the ruling of a gate that had none, as a turn's gate mostly does.
var allowed = eventlog.Ruled{Verdict: eventlog.VerdictAllow}

func (g *gate) rulings() (was, now *eventlog.Ruled) {
	return cmp.Or(g.was.Ruling, &allowed), cmp.Or(g.now.Ruling, &allowed)
}

// findings returns the differences, and the index of the one about the deciding ruling, or -1.
func (g *gate) findings() (findings []Finding, decisive int) {
	was, now := g.rulings()
	dropped, added := without(g.was.Advice, g.now.Advice), without(g.now.Advice, g.was.Advice)
	var changed []Finding
	if was.Verdict != now.Verdict {
		control := g.responsible(was, now)
		// If one control goes from remind to block, or back, that is one finding and not two.
		was, dropped = takeAdvice(dropped, control, was)
		now, added = takeAdvice(added, control, now)
		changed = append(changed, g.finding(control, was.Verdict, now))
	}
	for _, advice := range added {
		findings = append(findings, g.finding(advice.Control, eventlog.VerdictAllow, advice))
	}
	// Advice that is gone is a finding only if the work goes on. A refused call or a stopped turn has no use for
	// advice.
	if _, now := g.rulings(); now.Verdict.Admits() || g.at.Call == "" && now.Verdict != eventlog.VerdictStop {
		for _, advice := range dropped {
			findings = append(findings, g.finding(advice.Control, advice.Verdict, &allowed))
		}
	}
	if len(changed) == 0 {
		return findings, -1
	}
	return append(findings, changed...), len(findings)
}

func (g *gate) finding(control string, was eventlog.Verdict, now *eventlog.Ruled) Finding {
	f := g.at.shortened()
	f.Control, f.Was, f.Now, f.Message = control, string(was), string(now.Verdict), now.Message
	return f
}

// responsible returns the control to blame for a changed verdict. That is the candidate's if it is stricter or new, and
// otherwise the recorded one, which no longer decides the gate.
func (g *gate) responsible(was, now *eventlog.Ruled) string {
	stricter := now.Verdict.Strictness() > was.Verdict.Strictness()
	isNew := now.Control != "" && now.Control != policy.ControlRead && now.Control != policy.ControlChildren && !slices.Contains(g.ownControls, now.Control)
	if stricter || isNew {
		return now.Control
	}
	return was.Control
}

// heldOnlyByError reports whether a call is held as in the recording, but now only because a condition could not be
// evaluated.
func (g *gate) heldOnlyByError() bool {
	was, now := g.rulings()
	return now.Undecided && was.Verdict == now.Verdict && was.Message != now.Message
}

// changesCourse reports whether the model would have seen a difference, or the session would have ended or gone on.
func (g *gate) changesCourse() bool {
	was, now := g.rulings()
	if was.Verdict.Admits() && now.Verdict.Admits() {
		return !slices.Equal(reminders(g.was.Advice), reminders(g.now.Advice))
	}
	return was.Verdict != now.Verdict || was.Verdict != eventlog.VerdictStop && was.Message != now.Message
}

func reminders(advice []*eventlog.Ruled) (messages []string) {
	for _, a := range advice {
		if a.Verdict == eventlog.VerdictRemind {
			messages = append(messages, a.Message)
		}
	}
	return messages
}

// without returns the advice in a that b does not give.
func without(a, b []*eventlog.Ruled) []*eventlog.Ruled {
	return slices.DeleteFunc(slices.Clone(a), func(x *eventlog.Ruled) bool {
		return slices.ContainsFunc(b, func(y *eventlog.Ruled) bool { return x.Control == y.Control && x.Verdict == y.Verdict })
	})
}

// takeAdvice removes a control's advice from a list, and returns it in place of a ruling that is a plain allow.
func takeAdvice(advice []*eventlog.Ruled, control string, ruling *eventlog.Ruled) (*eventlog.Ruled, []*eventlog.Ruled) {
	i := slices.IndexFunc(advice, func(a *eventlog.Ruled) bool { return a.Control == control })
	if i < 0 || ruling.Verdict != eventlog.VerdictAllow {
		return ruling, advice
	}
	taken := advice[i]
	return taken, slices.Delete(advice, i, i+1)
}
