package sessionview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/lineage"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/projector"
)

// Subagent is a child that a call of an imported session started.
type Subagent struct {
	Session string
	Missing bool
}

// Subagents follows the steps of an imported session, and tells which children each call started.
type Subagents struct {
	byCall map[string][]Subagent
	// unclaimed are the children for which no call is known, the earliest first.
	unclaimed []projector.Summary
}

// SubagentsOf takes what [fold.State.Subagents] gives for the top of a tree.
func SubagentsOf(named []eventlog.Subagent, tree *lineage.Tree) *Subagents {
	s, claimed := &Subagents{byCall: map[string][]Subagent{}}, map[string]bool{}
	for _, link := range named {
		if found := tree.Find(link.Session); link.Call != "" {
			s.byCall[link.Call] = append(s.byCall[link.Call], Subagent{cmp.Or(found, link.Session), found == ""})
			claimed[found] = true
		}
	}
	for _, sum := range tree.Below {
		if sum.Observed() && sum.Parent == tree.Top.Session && !claimed[sum.Session] && sum.Goal != "" {
			s.unclaimed = append(s.unclaimed, sum)
		}
	}
	return s
}

// Of lists the children that a call started. Follow must have seen the call's reply.
func (s *Subagents) Of(call string) []Subagent { return s.byCall[call] }

// Follow takes the session's next step. A call may name no child, as when it was interrupted or is still running.
// Follow then finds its child by the task in its arguments.
func (s *Subagents) Follow(step *timeline.Step) {
	for _, call := range committedCalls(step) {
		if len(s.unclaimed) > 0 && step.Attempt != nil && s.byCall[call.ID] == nil {
			s.byCall[call.ID] = s.claim(call.Proposed.Args, step.Attempt.AskedAt)
		}
	}
}

// claim finds the first unclaimed child that started after the model was asked, and whose goal is the task in a call's
// arguments.
func (s *Subagents) claim(args string, asked eventlog.Time) []Subagent {
	var given struct {
		Prompt  string `json:"prompt"`
		Message string `json:"message"`
	}
	if json.Unmarshal([]byte(args), &given) != nil {
		return nil
	}
	task := strings.TrimSpace(cmp.Or(given.Prompt, given.Message))
	i := slices.IndexFunc(s.unclaimed, func(child projector.Summary) bool {
		return child.HasGoal(task) && (child.Started == 0 || child.Started >= asked)
	})
	if i < 0 {
		return nil
	}
	child := Subagent{Session: s.unclaimed[i].Session}
	s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	return []Subagent{child}
}
