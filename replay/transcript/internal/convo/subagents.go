package convo

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/internal/observed"
)

// Subagent is a session that a transcript names as its child.
type Subagent struct {
	ID   string
	Call *observed.Call // that started it, if one did
}

// AddSubagent records a child. The latest call with the provider's id is taken to have started it.
func (c *Conversation) AddSubagent(id, providerID string) {
	if id == "" {
		return
	}
	named := Subagent{ID: id}
	if c.Latest != nil && providerID != "" {
		named.Call, _ = c.FindCall(providerID)
	}
	c.Children = append(c.Children, named)
}

// maxStepsBack bounds the search for the call that a result answers. It is nearly always in the latest turn.
const maxStepsBack = 64

// FindCall returns the latest call with a provider's id, open or not, and its tool.
func (c *Conversation) FindCall(providerID string) (_ *observed.Call, tool string) {
	for _, s := range slices.Backward(c.Steps[max(len(c.Steps)-maxStepsBack, 0):]) {
		if s.Turn == nil {
			continue
		}
		n := 0
		for _, b := range s.Turn.Reply.Content {
			if b.Call == nil {
				continue
			}
			if b.Call.ProviderID == providerID {
				return s.Turn.Calls[n], b.Call.Tool
			}
			n++
		}
	}
	return nil, ""
}

// subagentNotes returns the events that name the children. They follow the last turn, so the turns have the same events
// whether or not a child is known yet.
func (c *Conversation) subagentNotes(session string) (notes []eventlog.Body) {
	if len(c.Children) == 0 {
		return nil
	}
	ids, turns := map[*observed.Call]string{}, 0
	for _, child := range c.Children {
		ids[child.Call] = ""
	}
	for _, s := range c.Steps {
		if s.Turn != nil {
			turns++
			for i, made := range s.Turn.Calls {
				if _, startedOne := ids[made]; startedOne {
					ids[made] = idgen.Call(session, turns, i+1)
				}
			}
		}
	}
	noted := map[eventlog.Subagent]bool{}
	for _, child := range c.Children {
		link := eventlog.Subagent{Session: child.ID, Call: ids[child.Call]}
		if !noted[link] && child.ID != session && eventlog.CheckSessionID(child.ID) == nil {
			notes, noted[link] = append(notes, observed.SubagentNote(link)), true
		}
	}
	return notes
}
