package projector

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Checkpoint is the least that a session's work can be taken up from. Nothing in Facts rests on the model's word alone.
type Checkpoint struct {
	// Seq is the last event that it takes in, after Turns turns.
	Seq   uint64 `json:"seq"`
	Turns int    `json:"turns"`

	Goal        string   `json:"goal"`
	Criteria    []string `json:"criteria"`
	Constraints []string `json:"constraints"`
	// Facts are confirmed. Proposed ones wait for that.
	Facts    []eventlog.Fact `json:"facts"`
	Proposed []eventlog.Fact `json:"proposed"`
	Open     []string        `json:"open_tasks"`
	Lessons  []string        `json:"lessons"`

	Counts Counts `json:"counts"`
	Spend  Spend  `json:"spend"`
	// Policy, as JSON text, and the Grants that stand for the session are its permissions.
	Policy string           `json:"policy"`
	Grants []eventlog.Grant `json:"grants"`
	// Recheck is what to check again on resuming, and Unsure the calls whose outcome is not known.
	Recheck []string            `json:"recheck"`
	Unsure  []eventlog.ToolCall `json:"unsure"`
}

// Checkpoint is where the work stands. It is the caller's to keep.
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
