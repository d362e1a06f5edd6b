package fold

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// children are the sessions that work on this one's behalf.
type children struct {
	Order   []string
	Reports map[string]*eventlog.ChildReported // the latest of each
	Spent   eventlog.Charge                    // by all of them
	// Dismissed are the calls that were closed before their children had ended, until those have.
	Dismissed []Call
	// Elsewhere is the calls that others in the tree had started and not reported, when they were last counted.
	Elsewhere []eventlog.SessionCalls
	// Subagents are those that a transcript names. Nothing drives them, and they report nothing.
	Subagents []eventlog.Subagent
}

// Children are the ids of the sessions that this one's calls have started, the earliest first.
func (s *State) Children() []string { return s.f.Children.Order }

// Subagents are the children that an imported session names. Others may name it as their parent: see [Family].
func (s *State) Subagents() []eventlog.Subagent { return s.f.Children.Subagents }

// ids lists each child once, whether the runtime started it or a transcript names it.
func (c *children) ids() []string {
	ids, listed := slices.Clone(c.Order), map[string]bool{}
	for _, link := range c.Subagents {
		if !listed[link.Session] {
			ids, listed[link.Session] = append(ids, link.Session), true
		}
	}
	return ids
}

// Dismissed are the closed calls whose children must still be driven to their end, and counted.
func (s *State) Dismissed() []Call { return s.f.Children.Dismissed }

// WorkedUntil is the time up to which the session's work is counted.
func (s *State) WorkedUntil() eventlog.Time { return s.f.Clock.Mark }

// ChildFor is the id of the session that a call hands its work to, or empty if its tool is no agent.
func (s *State) ChildFor(c *Call) string {
	def, _ := s.Tool(c.Tool)
	switch {
	case c.Child != "" || def.Child == "":
		return c.Child
	case def.Threads:
		return eventlog.ChildID(s.f.Session, def.Child, c.Resource)
	}
	return eventlog.ChildID(s.f.Session, def.Child, c.ID)
}

// StartsChild is false of a call that goes on with a child.
func (s *State) StartsChild(c *Call) bool {
	child := s.ChildFor(c)
	return child != "" && !slices.Contains(s.f.Children.Order, child)
}

// ChildrenToStart counts the calls that have been admitted, and whose children are yet to begin.
func (s *State) ChildrenToStart() (n int) {
	for i := range s.f.Batch {
		if c := &s.f.Batch[i]; c.Stage != StageClosed && c.Ruling.Verdict.Admits() && s.StartsChild(c) {
			n++
		}
	}
	return n
}

// Bounds are what a child is held to, its parent's first. Any other session has none.
func (s *State) Bounds() []eventlog.Bound { return s.f.Bounds }

// HandedOver is the event that last gave a child its work, or nil.
func (s *State) HandedOver() *eventlog.HandedOver { return s.f.Handover }

// PausedChild is the report of a child that has paused, and with which the session must pause, or nil.
func (s *State) PausedChild() *eventlog.ChildReported {
	for i := range s.f.Batch {
		if c := &s.f.Batch[i]; c.Stage == StageSuspended && c.Report.Paused {
			return c.Report
		}
	}
	return nil
}

func (s *State) applyToFamily(body eventlog.Body) error {
	switch b := body.(type) {
	case *eventlog.HandedOver:
		s.f.Handover = b
	case *eventlog.Noted:
		if b.Subagent != nil {
			s.f.Children.Subagents = append(s.f.Children.Subagents, *b.Subagent)
		}
	case *eventlog.Bounded:
		s.bounded(b)
	case *eventlog.ChildReported:
		s.childReported(b)
	case *eventlog.CallsCounted:
		s.f.Children.Elsewhere = b.Elsewhere
	case *eventlog.ChildMoved:
		if b.Grant != nil && !slices.Contains(s.f.Grants, *b.Grant) {
			s.f.Grants = append(s.f.Grants, *b.Grant)
		}
		if c := s.Call(b.Call); c != nil {
			c.moved(b)
		}
	default:
		return s.applyToContext(b)
	}
	return nil
}

// bounded takes a change of an ancestor's policy as an amendment of the session's own.
func (s *State) bounded(b *eventlog.Bounded) {
	was := s.f.Bounds
	s.f.Bounds, s.f.Children.Elsewhere = b.Bounds, nil
	if !slices.EqualFunc(was, b.Bounds, func(x, y eventlog.Bound) bool { return slices.Equal(x.Messages, y.Messages) }) {
		s.ageApprovals()
	}
	revokes := !slices.EqualFunc(was, b.Bounds, func(x, y eventlog.Bound) bool { return x.Revocations == y.Revocations })
	if len(was) > 0 && (revokes || !slices.EqualFunc(was, b.Bounds, func(x, y eventlog.Bound) bool { return x.Policy == y.Policy })) {
		s.judgeAgain(revokes)
	}
	s.stirChildren()
}

func (s *State) stirChildren() {
	for i := range s.f.Batch {
		s.f.Batch[i].stir()
	}
}

// stir has a call's child looked at again. One that is running may be about to report what is no longer so.
func (c *Call) stir() {
	if c.Stage == StageSuspended {
		c.Stage, c.Until = StageInterrupted, 0
	}
	c.Stirred = c.Child != "" && c.Stage == StageRunning
}

func (c *Call) moved(b *eventlog.ChildMoved) {
	if c.stir(); c.Report != nil {
		report := *c.Report
		report.Seq, report.Pending, c.Report = b.Seq, b.Pending, &report
	}
}

func (s *State) closeChild(c *Call) {
	if c.Child != "" && (c.Report == nil || c.Report.Reason == "") {
		s.f.Children.Dismissed = append(s.f.Children.Dismissed, Call{ToolCall: c.ToolCall, Child: c.Child, Stage: StageClosed})
	}
}

func (s *State) startChild(c *Call, child string) {
	c.Child, c.Stirred, c.Until, c.Report = child, false, 0, nil
	if child != "" && c.Starts == 1 && !slices.Contains(s.f.Children.Order, child) {
		s.f.Children.Order = append(s.f.Children.Order, child)
	}
}

// childReported counts what the child has used even if its call is over.
func (s *State) childReported(b *eventlog.ChildReported) {
	all := &s.f.Children
	all.Elsewhere = nil
	earlier := cmp.Or(all.Reports[b.Child], new(eventlog.ChildReported))
	addCharge(&all.Spent, &earlier.Spent, -1)
	addRan(&s.f.RanByTool, earlier.Ran, -1)
	for _, unsure := range b.Unsure {
		if !slices.Contains(earlier.Unsure, unsure) {
			s.f.Unsure = append(s.f.Unsure, unsure)
		}
	}
	s.risk(b.Risked)
	if b.Reason != "" {
		all.Dismissed = without(all.Dismissed, func(c Call) bool { return c.ID == b.Call })
	}
	addCharge(&all.Spent, &b.Spent, 1)
	addRan(&s.f.RanByTool, b.Ran, 1)
	put(&all.Reports, b.Child, b)
	c := s.Call(b.Call)
	if c == nil || c.Child != b.Child || c.Stage != StageRunning {
		return
	}
	if c.Report = b; b.Reason == "" {
		s.f.Clock.countWork()
		if c.Stage, c.Until = StageSuspended, b.Until; c.Stirred {
			c.stir()
		}
	}
}

// ReportTo is what a child at rest tells the call of its parent's that it works for.
func (s *State) ReportTo(call string) *eventlog.ChildReported {
	r := &eventlog.ChildReported{Call: call, Child: s.f.Session, Seq: s.f.Head.Seq, Spent: s.Charged(), Ran: eventlog.ToolCounts(s.StartedByTool())}
	r.Unsure, r.Risked = slices.Clone(s.f.Unsure), slices.Clone(s.f.Risked)
	if ended := s.Ended(); ended != nil {
		r.Shared = len(s.f.Bounds) > 0 && s.f.Bounds[0].Share > 1
		r.Reason, r.Control, r.Message, r.Ancestor = ended.Reason, ended.Control, ended.Message, ended.Ancestor
		return r
	}
	r.Pending, r.Until, r.Paused = s.Waiting(), s.Deadline(), s.Status() == StatusPaused
	if paused := s.f.Paused; paused != nil {
		r.Control, r.Message = paused.Control, paused.Message
	}
	return r
}

func addRan(sum *map[string]int, counts []eventlog.ToolCount, sign int) {
	for _, c := range counts {
		put(sum, c.Tool, (*sum)[c.Tool]+sign*c.Calls)
	}
}

// threaded reports whether a later call with the same resource goes on with this one's child, and so repeats nothing.
func (s *State) threaded(c *Call) bool {
	def, _ := s.Tool(c.Tool)
	return def.Threads
}
