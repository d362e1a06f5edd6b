package drift

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/runtime/policy"
)

// recordedPath is a recording as a free replay follows it: in segments, each with what the model was told and what it
// then did.
type recordedPath struct {
	segments []*segment
	// results has each call's results, in the order in which the call was made.
	results map[string][]result
	turns   int
	// setups has at least one setup if there is a turn. effects has those of all their tools.
	setups  []setupChange
	effects map[string]eventlog.Effect
	// reason is why the recording ended, or empty if it only broke off.
	reason eventlog.StopReason
	usage  eventlog.Usage    // of the longest turn
	acted  map[string]bool   // the controls that acted in the recording
	labels map[string]string // at the first turn
	// caveat is something that shaped the recording, and that a free run cannot reproduce.
	caveat string
	err    error

	inputs    []eventlog.Input // the inputs since the latest turn began
	lastCalls []madeCall       // those of the latest turn of the latest segment
}

// segment runs from one message of a user's or of a check's up to the next.
type segment struct {
	inputs []eventlog.Input
	// calls are those that ran or that a person refused. writes are the ones among them that changed something.
	calls, writes []eventlog.ToolCall
	// answered is set if the segment ends with the model's answer, and not with a tool's result.
	answered bool
	// copied is set if the segment ends with a turn that is copied from another session.
	copied bool
}

type result struct {
	outcome eventlog.Outcome
	content eventlog.Content
}

// add takes a step of the recording. It leaves out what a harness added in the middle of a segment, since a free run
// may never reach that point.
func (p *recordedPath) add(rec *recording, step *timeline.Step) {
	p.caveat = cmp.Or(p.caveat, caveatOf(rec, step.Body))
	switch b := step.Body.(type) {
	case *eventlog.UserSpoke, *eventlog.ContextAdded:
		if step.Call == nil { // The answer to a question is that call's result.
			p.inputs = append(p.inputs, b.(eventlog.Input))
		}
	case *eventlog.SentBack:
		p.inputs = append(p.inputs, &eventlog.UserSpoke{Content: eventlog.Text(b.Message)})
	case *eventlog.Checked:
		if b.Point == eventlog.PointRecall && len(b.Content) > 0 {
			p.inputs = append(p.inputs, &eventlog.ContextAdded{Role: eventlog.RoleUser, Content: b.Content})
		}
	case *eventlog.TurnBegan:
		if !b.Aside {
			p.beginTurn(rec)
		}
	case *eventlog.ReplyCommitted:
		if a := step.Attempt; a != nil && !a.Aside {
			p.turns, p.reason = p.turns+1, ""
			p.noteSetup(rec)
			p.usage.Output = max(p.usage.Output, int64(tokencount.Content(a.Reply.Content)))
		}
	case *eventlog.TurnEnded:
		if a := step.Attempt; a != nil && !a.Aside && len(p.segments) > 0 {
			p.endTurn(rec, a)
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

func caveatOf(rec *recording, body eventlog.Body) string {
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
		if rec.state.Phase() != fold.PhaseIdle || rec.state.ReplyDue() {
			return "a change of labels"
		}
	case *eventlog.HistoryEdited:
		if b.Dropped > 0 && !slices.ContainsFunc(b.Pieces, func(piece eventlog.HistoryPiece) bool { return piece.Keep != nil }) {
			return "a history that its program replaced"
		}
	case *eventlog.ChildReported:
		return "a child's spending"
	case *eventlog.Bounded:
		return "its parent's policy"
	}
	return ""
}

func (p *recordedPath) beginTurn(rec *recording) {
	inputs := p.inputs
	p.inputs = nil
	spoke := slices.ContainsFunc(inputs, func(input eventlog.Input) bool {
		_, spoke := input.(*eventlog.UserSpoke)
		return spoke
	})
	if len(p.segments) == 0 {
		p.labels = maps.Clone(rec.state.Labels())
	} else if !spoke && !p.segments[len(p.segments)-1].answered {
		return
	}
	switch {
	case spoke:
	case len(inputs) > 0 && inputs[len(inputs)-1].(*eventlog.ContextAdded).Role != eventlog.RoleAssistant:
		// A harness's message must start a turn, as a user's does.
		inputs[len(inputs)-1] = &eventlog.UserSpoke{Content: inputs[len(inputs)-1].(*eventlog.ContextAdded).Content}
	case len(p.segments) == 0:
		p.err = errors.New("it begins without a message, so no run can start")
	default: // The model went on without a message.
		if rec.state.Revisions().Continued == 0 {
			p.caveat = cmp.Or(p.caveat, "a reply that followed another with nothing in between")
		}
		return
	}
	p.segments, p.lastCalls = append(p.segments, &segment{inputs: inputs}), nil
}

// endTurn records a turn's calls with the arguments as the model wrote them, and the results as the model was first
// shown them, before any clip.
func (p *recordedPath) endTurn(rec *recording, a *timeline.Attempt) {
	l := p.segments[len(p.segments)-1]
	l.answered, l.copied, p.lastCalls = len(a.Calls) == 0, rec.copies.has(a.Turn), nil
	for _, call := range a.Calls {
		refused := call.Outcome == eventlog.OutcomeRefused || !call.Outcome.Ran() && rec.state.Mode().Observed()
		if def, _ := rec.state.Tool(call.Tool); !call.Outcome.Ran() && !refused || isProgress(def) {
			continue
		}
		key := rec.replayer.filter.Key(call.Proposed)
		l.calls, p.results[key] = append(l.calls, call.Proposed), append(p.results[key], result{call.Outcome, slices.Concat(call.Result, call.Edited)})
		p.lastCalls = append(p.lastCalls, madeCall{call.Tool, key, len(p.results[key])})
		if changed(call.Outcome) && rec.effect(call.Tool) != eventlog.EffectRead {
			l.writes = append(l.writes, call.Proposed)
		}
	}
}

func changed(outcome eventlog.Outcome) bool {
	return outcome == eventlog.OutcomeOK || outcome == eventlog.OutcomeUnknown
}

// brokeOff reports whether neither the model nor a control ended the recording. A free run is then finished as soon as
// it has caught up.
func (p *recordedPath) brokeOff() bool {
	if p.reason == eventlog.StopTranscriptEnd {
		return !p.segments[len(p.segments)-1].answered
	}
	return p.reason == "" || p.reason.Failure() || p.reason == eventlog.StopCancelled || p.reason == eventlog.StopKilled || p.reason == eventlog.StopSystemLimit
}
