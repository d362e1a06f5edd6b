package runtime

import (
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/policy"
)

func startOf(s *fold.State, call *fold.Call, effect eventlog.Effect) *eventlog.CallStarted {
	return &eventlog.CallStarted{Call: call.ID, Effect: effect, Child: s.ChildFor(call)}
}

// endWithChild says why the session must end as one of its children has, or is nil. The model would otherwise
// start another, and so get around a stop, or meet the same fault.
func endWithChild(s *fold.State) *eventlog.Ended {
	for i, batch := 0, s.Batch(); i < len(batch); i++ {
		report := batch[i].Report
		if report == nil || batch[i].Stage != fold.StageClosed || !passesUp(report) {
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

// passesUp is false of a budget that the child had only a share of, since its siblings may have left some.
func passesUp(r *eventlog.ChildReported) bool {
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
	return &eventlog.Paused{Control: policy.ControlChildren, Message: inChild(report)}
}

func inChild(r *eventlog.ChildReported) string {
	return strings.TrimSuffix(fmt.Sprintf("In its child %s: %s", r.Child, r.Message), ": ")
}
