package convo

import "github.com/agentlog/agentlog/eventlog"

// LegacyID is the id that the first release gave to the same part of a file.
type LegacyID struct {
	ID string
	// FromContent is set if the id is a fingerprint. Any other id may as well belong to a session of another file.
	FromContent bool
	// Successors are the ids of the sessions that now have its content.
	Successors []string
}

// LegacyID returns the id that the first release gave to the conversation as it stands now.
func (c *Conversation) LegacyID() *LegacyID {
	if IsUsableID(c.ID) {
		return &LegacyID{ID: c.ID}
	}
	return &LegacyID{ID: c.fingerprintOf(c.unsplitSteps()), FromContent: true}
}

// unsplitSteps returns the steps with each user message whole, including what the client added to it.
func (c *Conversation) unsplitSteps() (steps []Step) {
	for _, s := range c.Steps {
		if s.Unsplit != nil {
			steps = append(steps, Step{Body: &eventlog.UserSpoke{Content: *s.Unsplit}})
		} else if !s.isRest {
			steps = append(steps, s)
		}
	}
	return steps
}
