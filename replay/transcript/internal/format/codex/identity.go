package codex

import (
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// inherits reports whether a task is older than the fork or subagent that has it. Version 7 UUIDs sort by their time.
func (m *sessionMeta) inherits(task loose.Scalar) bool {
	const timeDigits = len("01a08a8b-9a80")
	timed := func(id loose.Scalar) bool { return len(id) == 36 && id[timeDigits+1] == '7' }
	return (m.ForkedFrom != "" || m.parent() != "") && timed(task) && timed(m.ID) && task[:timeDigits] < m.ID[:timeDigits]
}

// identifyReplies sets the identity of each reply. It runs at the end of the rollout, when each reply has all its
// calls.
func identifyReplies(c *convo.Conversation, identities *observed.TaskReplies) {
	for _, s := range c.Steps {
		if s.Turn != nil {
			s.Turn.Identity = identities.Next(s.Turn.Task, firstCall(s.Turn))
		}
	}
}

// firstCall returns the provider's id for a turn's first call, or "" if it has none.
func firstCall(t *observed.Turn) string {
	for _, b := range t.Reply.Content {
		if b.Call != nil {
			return b.Call.ProviderID
		}
	}
	return ""
}
