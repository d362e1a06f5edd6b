package sessionview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Subagent is a child that a call of an imported session started.
type Subagent struct {
	Session string
	Missing bool
}

// Subagents follows the events of an imported session, and tells which children each call started.
type Subagents struct {
	byCall map[string][]Subagent
	// unclaimed are the children for which no call is known, the earliest first.
	unclaimed []projector.Summary
	asked     eventlog.Time
	reply     *eventlog.ModelReplied
}

// SubagentsOf takes what [fold.State.Subagents] gives for the top of a tree.
func SubagentsOf(named []eventlog.Subagent, tree *projector.Tree) *Subagents {
	s, claimed := &Subagents{byCall: map[string][]Subagent{}}, map[string]bool{}
	for _, link := range named {
		if found := tree.Find(link.Session); link.Call != "" {
			s.byCall[link.Call] = append(s.byCall[link.Call], Subagent{cmp.Or(found, link.Session), found == ""})
			claimed[found] = true
		}
	}
	for _, sum := range tree.Below {
		if sum.Format != "" && sum.Parent == tree.Top.Session && !claimed[sum.Session] && sum.Goal != "" {
			s.unclaimed = append(s.unclaimed, sum)
		}
	}
	return s
}

// Of lists the children that a call started. Follow must have seen the call's reply.
func (s *Subagents) Of(call string) []Subagent { return s.byCall[call] }

// Follow takes the session's next event. A call may name no child, as when it was interrupted or is still running.
// Follow then finds its child by the task in its arguments.
func (s *Subagents) Follow(e eventlog.Event) {
	switch b := e.Body.(type) {
	case *eventlog.ModelAsked:
		s.asked = e.At
	case *eventlog.ModelReplied:
		s.reply = b
	case *eventlog.ReplyCommitted:
		if len(s.unclaimed) == 0 || s.reply == nil {
			return
		}
		for i, call := range s.reply.Content.Calls() {
			if i < len(b.Calls) && s.byCall[b.Calls[i]] == nil {
				s.byCall[b.Calls[i]] = s.claim(call.Args)
			}
		}
	}
}

// claim finds the first unclaimed child that started during this turn, and whose goal is the task in a call's
// arguments.
func (s *Subagents) claim(args string) []Subagent {
	var given struct {
		Prompt  string `json:"prompt"`
		Message string `json:"message"`
	}
	if json.Unmarshal([]byte(args), &given) != nil {
		return nil
	}
	task := strings.TrimSpace(cmp.Or(given.Prompt, given.Message))
	i := slices.IndexFunc(s.unclaimed, func(child projector.Summary) bool {
		return child.HasGoal(task) && (child.Started == 0 || child.Started >= s.asked)
	})
	if i < 0 {
		return nil
	}
	child := Subagent{Session: s.unclaimed[i].Session}
	s.unclaimed = slices.Delete(s.unclaimed, i, i+1)
	return []Subagent{child}
}
