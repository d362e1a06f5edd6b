package projector

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Checkpoint holds what is needed to take up a session's work without its history.
type Checkpoint struct {
	// Seq is the last event that the checkpoint covers, and Turns is the number of turns up to it.
	Seq   uint64 `json:"seq"`
	Turns int    `json:"turns"`

	Goal        string   `json:"goal"`
	Criteria    []string `json:"criteria"`
	Constraints []string `json:"constraints"`
	// Facts are the steps that a check or a person has confirmed. Proposed are those that only the model says are done.
	Facts    []eventlog.Fact `json:"facts"`
	Proposed []eventlog.Fact `json:"proposed"`
	Open     []string        `json:"open_tasks"`
	Lessons  []string        `json:"lessons"`

	Counts Counts `json:"counts"`
	Spend  Spend  `json:"spend"`
	// Policy is the session's policy as JSON text, and Grants are the approvals that stand for its later calls.
	Policy string           `json:"policy"`
	Grants []eventlog.Grant `json:"grants"`
	// Recheck is what to check again on resuming, and Unsure the calls whose outcome is not known.
	Recheck []string            `json:"recheck"`
	Unsure  []eventlog.ToolCall `json:"unsure"`
}

// Checkpoint returns where the session's work stands. The result is the caller's to keep.
func (s *State) Checkpoint() Checkpoint {
	f := s.folded()
	start, progress := f.Started(), f.Progress()
	c := Checkpoint{
		Seq: f.Head().Seq, Turns: f.Counts().Turns, Goal: f.Goal(),
		Criteria: slices.Clone(start.Criteria), Constraints: slices.Clone(start.Constraints),
		Open: slices.Clone(progress.Open), Lessons: slices.Clone(progress.Lessons), Recheck: slices.Clone(progress.Recheck),
		Counts: f.Counts(), Spend: f.Spend(), Policy: f.Policy(), Grants: slices.Clone(f.Grants()),
	}
	for _, fact := range progress.Facts {
		if fact.Proof != 0 {
			c.Facts = append(c.Facts, fact)
		} else {
			c.Proposed = append(c.Proposed, fact)
		}
	}
	for _, call := range f.Unsure() {
		c.Unsure = append(c.Unsure, eventlog.ToolCall{ID: call.Call, Tool: call.Tool, Args: call.Args})
	}
	return c
}
