package guard

import (
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/observed"
)

// A subagent has a session of its own, which is bound to the one at the top of its tree as the runtime's children are.
// The hooks of a tree take turns, so each sees exactly what the others have used, and no budget needs to be divided.

// bind gives a subagent its parent's policy, and what the rest of the tree has used so far.
func (s *session) bind(parent *session) {
	bounds := parent.BoundsFor(&fold.Call{Child: s.Session()}, nil)
	bounds[0].Used.Children = 0
	if !slices.ContainsFunc(parent.Batch(), func(c fold.Call) bool { return c.Stage == fold.StageRunning }) {
		bounds[0].Since = s.StartTime() // The subagent works in the background.
	}
	if !reflect.DeepEqual(bounds, s.Bounds()) {
		s.add(0, &eventlog.Bounded{Bounds: bounds})
	}
}

// report tells the parent what a subagent has used. stop is the ruling by which the parent's policy stopped it, or nil.
func (s *session) report(parent *session, stop *eventlog.Ruled) {
	if link := (eventlog.Subagent{Session: s.Session()}); !slices.Contains(parent.Subagents(), link) {
		parent.add(0, observed.SubagentNote(link))
	}
	report := &eventlog.ChildReported{Child: s.Session(), Seq: s.Head().Seq, Spent: s.Charged(), Ran: fold.ToolCounts(s.StartedByTool())}
	if stop != nil {
		report.Reason, report.Control, report.Message, report.Ancestor = stop.Reason, stop.Control, stop.Message, parent.Session()
	}
	if stop != nil || !slices.Equal(report.Ran, parent.ReportedBy(s.Session())) || !reflect.DeepEqual(report.Spent, parent.SpentBy(s.Session())) {
		parent.add(0, report)
	}
}
