package guard

import (
	"context"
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
	bounds := parent.state.BoundsFor(&fold.Call{Child: s.state.Session()}, nil)
	bounds[0].Used.Children = 0
	if !slices.ContainsFunc(parent.state.Batch(), func(c fold.Call) bool { return c.Stage == fold.StageRunning }) {
		bounds[0].Since = s.state.StartTime() // The subagent works in the background.
	}
	if !reflect.DeepEqual(bounds, s.state.Bounds()) {
		s.add(0, &eventlog.Bounded{Bounds: bounds})
	}
}

// report tells the parent what a subagent has used. stop is the ruling by which the parent's policy stopped it, or nil.
func (s *session) report(parent *session, stop *eventlog.Ruled) {
	if link := (eventlog.Subagent{Session: s.state.Session()}); !slices.Contains(parent.state.Subagents(), link) {
		parent.add(0, observed.SubagentNote(link))
	}
	report := &eventlog.ChildReported{Child: s.state.Session(), Seq: s.state.Head().Seq, Spent: s.state.Charged(), Ran: fold.ToolCounts(s.state.StartedByTool())}
	if stop != nil {
		report.Reason, report.Control, report.Message, report.Ancestor = stop.Reason, stop.Control, stop.Message, parent.state.Session()
	}
	if stop != nil || !slices.Equal(report.Ran, parent.state.ReportedBy(s.state.Session())) || !reflect.DeepEqual(report.Spent, parent.state.SpentBy(s.state.Session())) {
		parent.add(0, report)
	}
}

// noteSubagent keeps the list of the subagents that are at work.
func (p *progress) noteSubagent(agent string, working bool) {
	switch i := slices.Index(p.Working, agent); {
	case working && i < 0:
		p.Working = append(p.Working[max(len(p.Working)+1-maxWorking, 0):], agent)
	case !working && i >= 0:
		p.Working = slices.Delete(p.Working, i, i+1)
	}
}

// endSubagents ends the subagents that are left when the client exits. It fires no hook for one that a hook has stopped,
// or that the user has interrupted.
func (g *Guard) endSubagents(ctx context.Context, h *hook) error {
	if h.in.Event != eventEnd || h.parent != nil {
		return nil
	}
	for _, agent := range h.progress.Working {
		in := *h.in
		in.Agent = agent
		if _, err := g.Handle(ctx, &in); err != nil {
			return err
		}
	}
	return nil
}
