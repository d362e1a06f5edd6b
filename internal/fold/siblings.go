package fold

import (
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Siblings are the calls of its own reply that a call is judged against just before it starts:
// those that come before it, and those after it that have started already. They are in the reply's order.
func (s *State) Siblings(c *Call) (siblings []*Call) {
	before := true
	for i := range s.f.Batch {
		switch other := &s.f.Batch[i]; {
		case other.ID == c.ID:
			before = false
		case before || other.Starts > 0:
			siblings = append(siblings, other)
		}
	}
	return siblings
}

// Finished reports whether the call has its outcome.
func (c *Call) Finished() bool { return c.Stage == StageClosed }

// MayHaveRun is false only of a call that is known to have been kept from running. One that has not finished still may.
func (c *Call) MayHaveRun() bool { return !c.Finished() || c.Outcome.Ran() }

// StartedByTool counts the calls that ran or may be running, with those of the turn under way and those that descendants have reported.
func (s *State) StartedByTool() map[string]int {
	started := maps.Clone(s.f.RanByTool)
	for i := range s.f.Batch {
		if c := &s.f.Batch[i]; c.Starts > 0 && c.MayHaveRun() {
			put(&started, c.Tool, started[c.Tool]+1)
		}
	}
	return started
}

// ReportedBy is the calls that a child had made when it last reported.
func (s *State) ReportedBy(child string) []eventlog.ToolCount {
	if report := s.f.Children.Reports[child]; report != nil {
		return report.Ran
	}
	return nil
}

// maxUnseen is how many of the descendants' calls to one tool [State.UnseenCalls] lists.
const maxUnseen = 100

// UnseenCalls stands for what may have happened beyond the outcomes in [State.Ran]: each call with an unknown outcome,
// and each call of a descendant, of which only the tool is known. None of them has finished.
func (s *State) UnseenCalls() (unseen []*Call) {
	for _, unsure := range s.f.Unsure {
		unseen = append(unseen, &Call{ToolCall: eventlog.ToolCall{Tool: unsure.Tool, Args: unsure.Args}})
	}
	var below map[string]int
	for _, report := range s.f.Children.Reports {
		addRan(&below, report.Ran, 1)
	}
	addRan(&below, s.ElsewhereFor(s.f.Session), 1)
	for _, count := range eventlog.ToolCounts(below) {
		unseen = append(unseen, slices.Repeat([]*Call{{ToolCall: eventlog.ToolCall{Tool: count.Tool}}}, min(count.Calls, maxUnseen))...)
	}
	return unseen
}

// ElsewhereFor is the part of [State.Elsewhere] that counts for the policy of this session, or of an ancestor.
func (s *State) ElsewhereFor(session string) []eventlog.ToolCount {
	for _, elsewhere := range s.f.Children.Elsewhere {
		if elsewhere.Session == session {
			return elsewhere.Calls
		}
	}
	return nil
}

// Elsewhere is the calls of other sessions in the tree that [State.RanByTool] lacks, as they were last counted.
func (s *State) Elsewhere() []eventlog.SessionCalls { return s.f.Children.Elsewhere }
