package decide

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

func startOf(s *fold.State, call *fold.Call, effect eventlog.Effect) *eventlog.CallStarted {
	return &eventlog.CallStarted{Call: call.ID, Effect: effect, Child: s.ChildFor(call)}
}

// endWithChild returns the session's end if a child has ended in a way that must end its parent too, and otherwise nil.
// Without this rule the model would start another child, and so get around a stop or meet the same fault.
func endWithChild(s *fold.State) *eventlog.Ended {
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		report := batch[i].Report
		if report == nil || batch[i].Stage != fold.StageClosed || !endsParent(report) {
			continue
		}
		ended := &eventlog.Ended{Reason: report.Reason, Control: report.Control, Message: inChild(report), Ancestor: report.Ancestor}
		if ended.Ancestor == s.Session() {
			ended.Ancestor = ""
		}
		return ended
	}
	return nil
}

// endsParent reports whether a child's end also ends its parent. A budget that the child had only a share of does not,
// since its siblings may have left some of theirs.
func endsParent(r *eventlog.ChildReported) bool {
	switch r.Reason {
	case eventlog.StopPolicy, eventlog.StopSafety, eventlog.StopKilled, eventlog.StopSystemLimit:
		return true
	case eventlog.StopDrift:
		return r.Ancestor != ""
	case eventlog.StopContextTooLong:
		return false
	}
	return r.Reason.Failure() || r.Reason.Budget() && r.Ancestor != "" && !r.Shared
}

func pauseWithChild(report *eventlog.ChildReported) *eventlog.Paused {
	return &eventlog.Paused{Control: controls.ControlChildren, Message: inChild(report)}
}

func inChild(r *eventlog.ChildReported) string {
	return strings.TrimSuffix(fmt.Sprintf("In its child %s: %s", r.Child, r.Message), ": ")
}
