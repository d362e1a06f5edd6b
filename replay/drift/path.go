package drift

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/runtime/policy"
)

// path is a recording as a free replay follows it: what was said to the model, and what it then did, in legs.
type path struct {
	legs []*leg
	// results are those of each call, in the order of its occurrences.
	results map[string][]result
	turns   int
	// reason is why it ended, or empty if it only broke off.
	reason eventlog.StopReason
	usage  eventlog.Usage    // of its longest turn
	acted  map[string]bool   // the controls that did
	labels map[string]string // at the first turn
	// caveat is something that shaped the recording, and that a run does not meet with.
	caveat string
	err    error

	said []eventlog.Input // since the latest turn
}

// leg runs from something that a user or a check said, up to the next such thing.
type leg struct {
	said []eventlog.Input
	// calls are those that ran or that a person refused, and writes those of them that changed something.
	calls, writes []eventlog.ToolCall
	// answered is set if it ends with the model's words, and not with a result.
	answered bool
	// copied is set if it ends with a turn that is copied from another session.
	copied bool
}

type result struct {
	outcome eventlog.Outcome
	content eventlog.Content
}

// note takes an event of the recording. What a harness added in the middle of a leg is left out, since a run may not pass there.
func (p *path) note(rd *reading, step *timeline.Step) {
	p.caveat = cmp.Or(p.caveat, caveatOf(rd, step.Body))
	switch b := step.Body.(type) {
	case *eventlog.UserSpoke, *eventlog.ContextAdded:
		p.said = append(p.said, b.(eventlog.Input))
	case *eventlog.SentBack:
		p.said = append(p.said, &eventlog.UserSpoke{Content: eventlog.Text(b.Message)})
	case *eventlog.Checked:
		if b.Point == eventlog.PointRecall && len(b.Content) > 0 {
			p.said = append(p.said, &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: b.Content})
		}
	case *eventlog.TurnBegan:
		if !b.Aside {
			p.beginTurn(rd)
		}
	case *eventlog.ReplyCommitted:
		if a := step.Attempt; a != nil && !a.Aside {
			p.turns, p.reason = p.turns+1, ""
			p.usage.Output = max(p.usage.Output, int64(fold.ContentTokens(a.Reply.Content)))
		}
	case *eventlog.TurnEnded:
		if a := step.Attempt; a != nil && !a.Aside && len(p.legs) > 0 {
			p.endTurn(rd, a)
		}
	case *eventlog.Ruled:
		p.acted[b.Control] = p.acted[b.Control] || b.Verdict != eventlog.VerdictAllow
	case *eventlog.Compacted:
		p.acted[b.Control] = true
	case *eventlog.Clipped:
		p.acted[b.Control] = true
	case *eventlog.Ended:
		p.reason = b.Reason
	}
}

func caveatOf(rd *reading, body eventlog.Body) string {
	switch b := body.(type) {
	case *eventlog.Checked:
		sentBack := b.Point == eventlog.PointGoal || b.Point == eventlog.PointTaskEnd
		if b.Verdict == eventlog.VerdictStop || b.Verdict == eventlog.VerdictDeny && !sentBack {
			return "a hook"
		}
	case *eventlog.Ended:
		if b.Reason == eventlog.StopRejected {
			return "a hook"
		}
	case *eventlog.Paused:
		if b.Control != policy.ControlOperator {
			return "a pause"
		}
	case *eventlog.Amended, *eventlog.Forked:
		return "a change of policy or a fork"
	case *eventlog.Labelled:
		if rd.Phase() != fold.PhaseIdle || rd.Due() {
			return "a change of labels"
		}
	case *eventlog.ChildReported:
		return "a child's spending"
	case *eventlog.Bounded:
		return "its parent's policy"
	}
	return ""
}

func (p *path) beginTurn(rd *reading) {
	said := p.said
	p.said = nil
	spoke := slices.ContainsFunc(said, func(input eventlog.Input) bool {
		_, spoke := input.(*eventlog.UserSpoke)
		return spoke
	})
	if len(p.legs) == 0 {
		p.labels = maps.Clone(rd.Labels())
	} else if !spoke && !p.legs[len(p.legs)-1].answered {
		return
	}
	switch {
	case spoke:
	case len(said) > 0 && said[len(said)-1].(*eventlog.ContextAdded).Role != eventlog.RoleAssistant: // a harness's word, which must start a turn as a user's does
		said[len(said)-1] = &eventlog.UserSpoke{Content: said[len(said)-1].(*eventlog.ContextAdded).Content}
	case len(p.legs) == 0:
		p.err = errors.New("it begins without a message, so no run can start")
	default: // the model went on by itself
		if rd.Revisions().Continued == 0 {
			p.caveat = cmp.Or(p.caveat, "a reply that followed another with nothing in between")
		}
		return
	}
	p.legs = append(p.legs, &leg{said: said})
}

// endTurn goes by the arguments as the model wrote them, and by the results as it was shown them, before any clip.
func (p *path) endTurn(rd *reading, a *timeline.Attempt) {
	l := p.legs[len(p.legs)-1]
	l.answered, l.copied = len(a.Calls) == 0, rd.copies.has(a.Turn)
	for _, call := range a.Calls {
		refused := call.Outcome == eventlog.OutcomeRefused || !call.Outcome.Ran() && rd.Started().Origin != nil
		if def, _ := rd.Tool(call.Tool); !call.Outcome.Ran() && !refused || def.Builtin != "" {
			continue
		}
		key := rd.trial.filter.Key(call.Proposed)
		l.calls, p.results[key] = append(l.calls, call.Proposed), append(p.results[key], result{call.Outcome, slices.Concat(call.Result, call.Edited)})
		if changed(call.Outcome) && rd.effect(call.Tool) != eventlog.EffectRead {
			l.writes = append(l.writes, call.Proposed)
		}
	}
}

func changed(outcome eventlog.Outcome) bool {
	return outcome == eventlog.OutcomeOK || outcome == eventlog.OutcomeUnknown
}

// brokeOff reports whether the recording has no end of the model's or of a control's, so that a run is through once it has caught up.
func (p *path) brokeOff() bool {
	if p.reason == eventlog.StopTranscriptEnd {
		return !p.legs[len(p.legs)-1].answered
	}
	return p.reason == "" || p.reason.Failure() || p.reason == eventlog.StopCancelled || p.reason == eventlog.StopKilled || p.reason == eventlog.StopSystemLimit
}
