package timeline

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// This file moves calls from stage to stage for a Timeline, which has no fold to do that. A Reader uses none of it.
// A decision is taken as it was recorded. An input counts only if its call is waiting for it, as it does in the fold.

// newBatch is the [batchFunc] of a timeline without a fold.
func (t *Timeline) newBatch(proposed []eventlog.ToolCall, ids []string) []fold.Call {
	batch := make([]fold.Call, min(len(proposed), len(ids), fold.MaxCalls))
	for i := range batch {
		batch[i] = fold.Call{ToolCall: proposed[i], Turn: max(t.turn, 1), Position: i + 1, Stage: fold.StageProposed}
		batch[i].ID = ids[i]
	}
	return batch
}

// advance applies an event to the calls of the turn under way.
func (t *Timeline) advance(step *Step) {
	switch b := step.Body.(type) {
	case *eventlog.Claimed:
		for _, c := range step.Interrupted {
			c.Stage = fold.StageInterrupted
		}
	case *eventlog.Amended:
		for _, c := range t.calls {
			c.Approved = c.Approved && !b.Revokes
		}
	case *eventlog.Checked:
		if step.Call != nil && b.Replaces {
			step.Call.Result = b.Content
		}
	default:
		if step.Call != nil && !step.Call.Finished() {
			advanceCall(step.Call.Call, b)
		}
	}
}

func advanceCall(c *fold.Call, body eventlog.Body) {
	switch b := body.(type) {
	case *eventlog.Ruled:
		ruled(c, b)
	case *eventlog.CallHeld:
		c.Stage = fold.StageHeld
	case *eventlog.CallCleared:
		c.Stage = fold.StageAllowed
	case *eventlog.ApprovalGiven:
		approvalGiven(c, b)
	case *eventlog.CallStarted:
		c.Stage, c.Starts, c.Effect, c.Child = fold.StageRunning, c.Starts+1, b.Effect, b.Child
	case *eventlog.ChildReported:
		if b.Reason == "" {
			moveIf(c, fold.StageRunning, fold.StageSuspended)
		}
	case *eventlog.ToolReturned:
		toolReturned(c, b)
	case *eventlog.CallSuspended:
		if c.Stage == fold.StageRunning || c.Stage == fold.StageInterrupted {
			c.Stage, c.Suspension = fold.StageAwaiting, b
		}
	case *eventlog.CallCompleted:
		if !b.Late {
			complete(c, b.Outcome, b.Content)
		}
	case *eventlog.UserSpoke:
		complete(c, eventlog.OutcomeOK, b.Content)
	case *eventlog.CallDoubted:
		c.Stage = fold.StageInDoubt
	case *eventlog.DoubtResolved:
		if c.Completion == nil {
			moveIf(c, fold.StageInDoubt, fold.StageAnswered)
		}
	case *eventlog.CallClosed:
		if b.Completed && c.Completion != nil {
			closeCall(c, b.Outcome, c.Completion.Content)
		} else {
			closeCall(c, b.Outcome, eventlog.Text(b.Message))
		}
	}
}

func toolReturned(c *fold.Call, b *eventlog.ToolReturned) {
	switch {
	case c.Stage != fold.StageRunning:
	case c.Completion != nil:
		c.Stage = fold.StageAwaiting
	case b.InDoubt:
		c.Stage = fold.StageInterrupted
	default:
		closeCall(c, b.Outcome, b.Content)
	}
}

func complete(c *fold.Call, outcome eventlog.Outcome, result eventlog.Content) {
	if c.TakesCompletion() {
		c.Completion = &fold.Completion{Outcome: outcome, Content: result}
	}
}

func moveIf(c *fold.Call, from, to fold.Stage) {
	if c.Stage == from {
		c.Stage = to
	}
}

func closeCall(c *fold.Call, outcome eventlog.Outcome, result eventlog.Content) {
	c.Stage, c.Outcome, c.Result = fold.StageClosed, outcome, result
}

func ruled(c *fold.Call, b *eventlog.Ruled) {
	if b.Advises() {
		return
	}
	switch c.Ruling = *b; {
	case b.Closes():
		closeCall(c, eventlog.OutcomeNotRun, eventlog.Text(b.Message))
	case b.Verdict == eventlog.VerdictAsk:
		c.Stage, c.Approved = fold.StageHeld, c.Approved && !b.Again
	case b.Verdict == eventlog.VerdictAllow:
		c.Stage = fold.StageAllowed
	}
}

func approvalGiven(c *fold.Call, b *eventlog.ApprovalGiven) {
	switch {
	case c.Stage != fold.StageHeld || b.Digest != c.Digest():
	case !b.Granted:
		c.Stage = fold.StageAnswered
	default:
		if c.Stage, c.Approved = fold.StageAllowed, true; b.Args != "" {
			c.Args = b.Args
		}
	}
}
