package fold

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Bounds are what a child is held to: one for each ancestor, its parent's first. Any other session has none.
func (s *State) Bounds() []eventlog.Bound { return s.family.Bounds }

// BoundsFor returns the bounds for the child of a call: one for this session, and then above, which are this session's
// own bounds, with its usage added.
func (s *State) BoundsFor(c *Call, above []eventlog.Bound) []eventlog.Bound {
	used, concurrent := s.Charged(), s.concurrentCalls(c)
	for _, other := range concurrent {
		if report := s.family.Reports[other.Child]; report != nil {
			AddCharge(&used, &report.Spent, -1)
		}
	}
	used.Children += s.ChildrenToStart() // They will start, whatever this child does.
	ran := maps.Clone(s.past.RanByTool)
	addCounts(&ran, s.ReportedBy(c.Child), -1)
	bounds := []eventlog.Bound{{
		Session: s.session.ID, Agent: s.session.Start.Agent, Labels: maps.Clone(s.session.Labels), Folder: s.Folder(),
		Policy: s.policy.Text, Grants: slices.Clone(s.policy.Grants), Revocations: s.policy.Revocations,
		Messages: s.inbox.textsForRules(), Resumes: s.steering.Resumes,
		Used: used, Share: len(concurrent), Ran: ToolCounts(ran), Unsure: slices.Clone(s.past.unsureInTree(above)),
		Began: s.clock.First, Worked: s.clock.Worked, Since: s.clock.WorkedUntil,
	}}
	for _, b := range above {
		all := maps.Clone(ran)
		addCounts(&all, b.Ran, 1)
		b.Used, b.Share, b.Ran, b.Unsure = ancestorUsage(&b, &used), b.Share*len(concurrent), ToolCounts(all), nil
		bounds = append(bounds, b)
	}
	return bounds
}

// concurrentCalls are the calls, c among them, whose children may be at work together. Each has an equal part of what is
// left of the budgets, so that together they cannot overrun them, though none knows what the others use.
func (s *State) concurrentCalls(c *Call) []*Call {
	concurrent := []*Call{c}
	if def, _ := s.Tool(c.Tool); !def.Concurrent {
		return concurrent
	}
	for other := range s.batch.all {
		if def, _ := s.Tool(other.Tool); def.Child != "" && def.Concurrent && !other.Finished() && other.ID != c.ID {
			concurrent = append(concurrent, other)
		}
	}
	return concurrent
}

// ancestorUsage estimates an ancestor's usage, assuming that each concurrent child has used as much as this one.
func ancestorUsage(b *eventlog.Bound, used *eventlog.Charge) (sum eventlog.Charge) {
	AddCharge(&sum, &b.Used, 1)
	AddCharge(&sum, used, b.Share)
	return sum
}

// ChargedTo is what an ancestor's budgets are charged with, this session's use included.
func (s *State) ChargedTo(b *eventlog.Bound) eventlog.Charge {
	return ancestorUsage(b, new(s.Charged()))
}
