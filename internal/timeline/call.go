package timeline

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Call is a tool call of a committed reply.
//
// From a [Reader], the embedded call is the fold's own record, with every field set. A [Timeline] sets only ToolCall,
// Turn, Place, Stage, Ruling, Approved, Starts, Effect, Child, Suspension, Completion, Outcome and Result.
type Call struct {
	*fold.Call
	// Proposed is the call as the model wrote it. The embedded call has our id, and any arguments that a person approved
	// in place of the model's.
	Proposed eventlog.ToolCall
	// StartedAt is the time of the latest start.
	StartedAt eventlog.Time
	// BatchSize is the number of calls in its reply.
	BatchSize int
}

// openCalls makes the records of a committed reply the calls of the turn under way.
func (t *Timeline) openCalls(proposed []eventlog.ToolCall, records []fold.Call) {
	t.calls, t.pastCalls = make([]*Call, len(records)), nil
	for i := range records {
		t.calls[i] = &Call{Call: &records[i], BatchSize: len(records)}
		if i < len(proposed) {
			t.calls[i].Proposed = proposed[i]
		}
	}
}

// findCall returns the call with an id, or nil.
func findCall(calls []*Call, id string) *Call {
	if id == "" {
		return nil
	}
	for _, c := range calls {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// callID returns the id of the call that an event is about, or the empty string.
func callID(body eventlog.Body) string {
	switch b := body.(type) {
	case *eventlog.Ruled:
		return b.Call
	case *eventlog.CallHeld:
		return b.Call
	case *eventlog.CallCleared:
		return b.Call
	case *eventlog.CallDeferred:
		return b.Call
	case *eventlog.ApprovalGiven:
		return b.Call
	case *eventlog.CallStarted:
		return b.Call
	case *eventlog.CallDoubted:
		return b.Call
	case *eventlog.DoubtResolved:
		return b.Call
	case *eventlog.ToolReturned:
		return b.Call
	case *eventlog.CallSuspended:
		return b.Call
	case *eventlog.CallCompleted:
		return b.Call
	case *eventlog.UserSpoke:
		return b.Answers
	case *eventlog.CallClosed:
		return b.Call
	case *eventlog.Checked:
		return b.Call
	case *eventlog.ChildReported:
		return b.Call
	}
	return ""
}
