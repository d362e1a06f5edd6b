package fold

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
)

// family is the part that links the session to its children, which work on its behalf, and to its ancestors.
type family struct {
	Children []string                           // the ids of the sessions that calls have started, in order
	Reports  map[string]*eventlog.ChildReported // the latest of each child
	Spent    eventlog.Charge                    // by all the children together
	// Dismissed are the calls that were closed before their children had ended. Each stays until its child has.
	Dismissed []Call
	// Elsewhere is the calls that others in the tree had started and not reported, when they were last counted.
	Elsewhere []eventlog.SessionCalls
	// Subagents are the children that a transcript names. Nothing drives them, and they report nothing.
	Subagents []eventlog.Subagent

	// These are set only in a child.
	Bounds   []eventlog.Bound
	Handover *eventlog.HandedOver
}

func (f *family) handOver(b *eventlog.HandedOver) { f.Handover = b }

func (f *family) setBounds(bounds []eventlog.Bound) { f.Bounds, f.Elsewhere = bounds, nil }

// dropInheritedGrants withdraws the approvals that came with the bounds, which an event still shares.
func (f *family) dropInheritedGrants() {
	f.Bounds = slices.Clone(f.Bounds)
	for i := range f.Bounds {
		f.Bounds[i].Grants = nil
	}
}

func (f *family) countElsewhere(b *eventlog.CallsCounted) { f.Elsewhere = b.Elsewhere }

func (f *family) noteSubagent(subagent *eventlog.Subagent) {
	if subagent != nil {
		f.Subagents = append(f.Subagents, *subagent)
	}
}

// addChildOf lists the child of a call that has started, if that is a new one.
func (f *family) addChildOf(c *Call) {
	if c.Child != "" && c.Starts == 1 && !slices.Contains(f.Children, c.Child) {
		f.Children = append(f.Children, c.Child)
	}
}

// dismissChildOf keeps track of the child of a call that has closed, if that child has not ended.
func (f *family) dismissChildOf(c *Call) {
	if c.Child != "" && (c.Report == nil || c.Report.Reason == "") {
		f.Dismissed = append(f.Dismissed, Call{ToolCall: c.ToolCall, Child: c.Child, Stage: StageClosed})
	}
}

// addReport takes a child's report in place of its earlier one. It returns the earlier one, which is empty at first.
func (f *family) addReport(b *eventlog.ChildReported) (earlier *eventlog.ChildReported) {
	earlier = cmp.Or(f.Reports[b.Child], new(eventlog.ChildReported))
	AddCharge(&f.Spent, &earlier.Spent, -1)
	AddCharge(&f.Spent, &b.Spent, 1)
	put(&f.Reports, b.Child, b)
	if b.Reason != "" {
		f.Dismissed = without(f.Dismissed, func(c Call) bool { return c.ID == b.Call })
	}
	f.Elsewhere = nil
	return earlier
}

func (f *family) fork() { *f = family{} }

// bounded takes new bounds. A change to an ancestor's policy has the same effect as an amendment of the session's own.
func (s *State) bounded(b *eventlog.Bounded) {
	old := s.family.Bounds
	s.family.setBounds(b.Bounds)
	changed := func(same func(x, y eventlog.Bound) bool) bool { return !slices.EqualFunc(old, b.Bounds, same) }
	if changed(func(x, y eventlog.Bound) bool { return slices.Equal(x.Messages, y.Messages) }) {
		s.batch.userSpoke()
	}
	revokes := changed(func(x, y eventlog.Bound) bool { return x.Revocations == y.Revocations })
	amended := changed(func(x, y eventlog.Bound) bool { return x.Policy == y.Policy })
	if len(old) > 0 && (revokes || amended) {
		s.policyChanged(revokes)
	}
	s.batch.wakeChildren()
}

// childReported counts what a child has used, even if its call is over.
func (s *State) childReported(b *eventlog.ChildReported) {
	s.keepReportedStop(b)
	earlier := s.family.addReport(b)
	s.past.addReport(b, earlier, s.family.Bounds)
	c := s.batch.find(b.Call)
	if c == nil || c.Child != b.Child || c.Stage != StageRunning {
		return
	}
	if b.Reason == "" {
		s.clock.countWork()
	}
	c.takeReport(b)
}

// takeReport suspends a running call if its child has stopped work without ending.
func (c *Call) takeReport(b *eventlog.ChildReported) {
	c.Report = b
	if b.Reason != "" {
		return
	}
	c.Stage, c.Until = StageSuspended, b.Until
	if c.ChildStale {
		c.wakeChild()
	}
}

// childMoved notes that someone has made a request of a child, as when a person has answered one of its calls.
func (s *State) childMoved(b *eventlog.ChildMoved) {
	if b.Grant != nil && !slices.Contains(s.policy.Grants, *b.Grant) {
		s.policy.grant(*b.Grant)
	}
	if c := s.batch.find(b.Call); c != nil {
		c.childMoved(b)
	}
}

func (c *Call) childMoved(b *eventlog.ChildMoved) {
	c.wakeChild()
	if c.Report != nil {
		report := *c.Report
		report.Seq, report.Pending = b.Seq, b.Pending
		c.Report = &report
	}
}

// wakeChild has a call's child driven again. If the child is running, that happens after its next report, which may
// already be out of date.
func (c *Call) wakeChild() {
	if c.Stage == StageSuspended {
		c.Stage, c.Until = StageInterrupted, 0
	}
	c.ChildStale = c.Child != "" && c.Stage == StageRunning
}

func (bt *batch) wakeChildren() {
	for c := range bt.all {
		c.wakeChild()
	}
}

// threaded reports whether a later call with the same resource goes on with this call's child, and so repeats nothing.
func (s *State) threaded(c *Call) bool {
	def, _ := s.Tool(c.Tool)
	return def.Threads
}

// Children are the ids of the sessions that this one's calls have started, the earliest first.
func (s *State) Children() []string { return s.family.Children }

// Subagents are the children that an observed session names. Other sessions may name it as their parent too.
func (s *State) Subagents() []eventlog.Subagent { return s.family.Subagents }

// ChildIDs lists each of [State.Children] and [State.Subagents] once, in order. The slice is the caller's to keep.
func (s *State) ChildIDs() []string {
	ids, listed := slices.Clone(s.family.Children), map[string]bool{}
	for _, subagent := range s.family.Subagents {
		if !listed[subagent.Session] {
			ids, listed[subagent.Session] = append(ids, subagent.Session), true
		}
	}
	return ids
}

// Dismissed are the closed calls whose children must still be driven to their end, and counted.
func (s *State) Dismissed() []Call { return s.family.Dismissed }

// HandedOver is the event that last gave this session work from its parent, or nil.
func (s *State) HandedOver() *eventlog.HandedOver { return s.family.Handover }

// ChildFor is the id of the session that a call hands its work to, or empty if its tool is not an agent.
func (s *State) ChildFor(c *Call) string {
	def, _ := s.Tool(c.Tool)
	switch {
	case c.Child != "" || def.Child == "":
		return c.Child
	case def.Threads:
		return idgen.Child(s.session.ID, def.Child, c.Resource)
	}
	return idgen.Child(s.session.ID, def.Child, c.ID)
}

// StartsChild reports whether a call begins a new child. It is false of one that goes on with an earlier child.
func (s *State) StartsChild(c *Call) bool {
	child := s.ChildFor(c)
	return child != "" && !slices.Contains(s.family.Children, child)
}

// ChildrenToStart counts the calls that have been admitted, and whose children are yet to begin.
func (s *State) ChildrenToStart() (n int) {
	for c := range s.batch.all {
		if !c.Finished() && c.Ruling.Verdict.Admits() && s.StartsChild(c) {
			n++
		}
	}
	return n
}

// PausedChild is the report of a child that has paused, and with which the session must pause, or nil.
func (s *State) PausedChild() *eventlog.ChildReported {
	for c := range s.batch.all {
		if c.Stage == StageSuspended && c.Report.Paused {
			return c.Report
		}
	}
	return nil
}

// ReportedBy counts the calls that a child had made when it last reported.
func (s *State) ReportedBy(child string) []eventlog.ToolCount {
	if report := s.family.Reports[child]; report != nil {
		return report.Ran
	}
	return nil
}

// Elsewhere counts the calls of other sessions in the tree that [State.RanByTool] lacks, as they were last counted.
func (s *State) Elsewhere() []eventlog.SessionCalls { return s.family.Elsewhere }

// ElsewhereFor is the part of [State.Elsewhere] that counts for the policy of this session, or of an ancestor.
func (s *State) ElsewhereFor(session string) []eventlog.ToolCount {
	for _, elsewhere := range s.family.Elsewhere {
		if elsewhere.Session == session {
			return elsewhere.Calls
		}
	}
	return nil
}

// ReportTo returns the report that this session, a child that has stopped work, gives to the parent's call.
func (s *State) ReportTo(call string) *eventlog.ChildReported {
	r := &eventlog.ChildReported{
		Call: call, Child: s.session.ID, Seq: s.session.Head.Seq,
		Spent: s.Charged(), Ran: ToolCounts(s.StartedByTool()),
		Unsure: slices.Clone(s.past.Unsure), Risked: slices.Clone(s.past.Risked),
	}
	if ended := s.Ended(); ended != nil {
		r.Shared = len(s.family.Bounds) > 0 && s.family.Bounds[0].Share > 1
		r.Reason, r.Control, r.Message, r.Ancestor = ended.Reason, ended.Control, ended.Message, ended.Ancestor
		return r
	}
	r.Pending, r.Until, r.Paused = s.PendingCalls(), s.Deadline(), s.Status() == StatusPaused
	if paused := s.steering.Paused; paused != nil {
		r.Control, r.Message = paused.Control, paused.Message
	}
	return r
}
