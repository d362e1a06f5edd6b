package fold

import (
	"maps"
	"slices"
	"time"

	"github.com/agentlog/agentlog/eventlog"
)

// BoundsFor is what the child of a call is held to: this session's policy, and above, which this session is held to itself.
func (s *State) BoundsFor(c *Call, above []eventlog.Bound) []eventlog.Bound {
	f := &s.f
	used, sharers := s.Charged(), s.sharers(c)
	for _, sharer := range sharers {
		if report := f.Children.Reports[sharer.Child]; report != nil {
			addCharge(&used, &report.Spent, -1)
		}
	}
	used.Children += s.ChildrenToStart() // they will, whatever this one does
	ran := maps.Clone(f.RanByTool)
	if report := f.Children.Reports[c.Child]; report != nil {
		addRan(&ran, report.Ran, -1)
	}
	bounds := []eventlog.Bound{{
		Session: f.Session, Agent: f.Start.Agent, Policy: f.Policy, Unsure: slices.Clone(s.unsure(above)), Labels: maps.Clone(f.Labels), Messages: s.UserMessages(nil), Used: used, Share: len(sharers), Ran: eventlog.ToolCounts(ran),
		Began: f.Clock.First, Worked: eventlog.Duration(f.Clock.Worked), Since: f.Clock.Mark,
		Grants: slices.Clone(f.Grants), Revocations: f.Revocations, Resumes: f.Resumes, Folder: s.Folder(),
	}}
	for _, b := range above {
		all := maps.Clone(ran)
		addRan(&all, b.Ran, 1)
		b.Used, b.Share, b.Ran, b.Unsure = within(&b, &used), b.Share*len(sharers), eventlog.ToolCounts(all), nil
		bounds = append(bounds, b)
	}
	return bounds
}

// sharers are the calls, c among them, whose children may be at work together. Each has an equal part of what is
// left of the budgets, so that together they cannot overrun them, though none knows what the others use.
func (s *State) sharers(c *Call) []*Call {
	sharers := []*Call{c}
	if def, _ := s.Tool(c.Tool); !def.Concurrent {
		return sharers
	}
	for i := range s.f.Batch {
		other := &s.f.Batch[i]
		if def, _ := s.Tool(other.Tool); def.Child != "" && def.Concurrent && other.Stage != StageClosed && other.ID != c.ID {
			sharers = append(sharers, other)
		}
	}
	return sharers
}

// within takes each of the sharers to use as much as this one.
func within(b *eventlog.Bound, used *eventlog.Charge) (sum eventlog.Charge) {
	addCharge(&sum, &b.Used, 1)
	addCharge(&sum, used, b.Share)
	return sum
}

// The methods below say how things stand for the policy of one of the session's bounds, or with nil, for its own.

// ChargedTo is what that policy's budgets are charged with.
func (s *State) ChargedTo(b *eventlog.Bound) eventlog.Charge {
	if b == nil {
		return s.Charged()
	}
	return within(b, new(s.Charged()))
}

// RanByTool counts the calls that ran, or may have run, in earlier turns, with those of descendants.
func (s *State) RanByTool(b *eventlog.Bound) map[string]int {
	if b == nil {
		return s.f.RanByTool
	}
	ran := maps.Clone(s.f.RanByTool)
	addRan(&ran, b.Ran, 1)
	return ran
}

// Worked is the time spent on model and tool calls. Waiting for a person, and time without a driver, do not count.
func (s *State) Worked(b *eventlog.Bound) (worked time.Duration, known bool) {
	if b == nil {
		return eventlog.Duration(s.f.Clock.Worked).Duration(), !s.f.Clock.Untimed
	}
	return (b.Worked + max(s.Latest().Sub(b.Since), 0)).Duration(), b.Since != 0
}
