package codex

import (
	"strconv"

	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// identifier gives the replies of a rollout their identities. A copy may have new times, and a subagent's copy may lack
// the replies that made calls, but each keeps the id of its task. The zero value is ready to use.
type identifier struct {
	replies map[[2]string]int
}

// next returns the identity of a task's next reply, given the provider's id for the reply's first call, if it has one.
func (c *identifier) next(task, firstCall string) []string {
	if len(task) < observed.MinUniqueID {
		return nil
	}
	if c.replies == nil {
		c.replies = map[[2]string]int{}
	}
	alike := [2]string{task, firstCall}
	c.replies[alike]++
	return []string{observed.Identity(task, firstCall, strconv.Itoa(c.replies[alike]))}
}

// inherits reports whether a task is older than the fork or subagent that has it. Version 7 UUIDs sort by their time.
func (m *sessionMeta) inherits(task loose.Scalar) bool {
	const timeDigits = len("01a08a8b-9a80")
	timed := func(id loose.Scalar) bool { return len(id) == 36 && id[timeDigits+1] == '7' }
	return (m.ForkedFrom != "" || m.parent() != "") && timed(task) && timed(m.ID) && task[:timeDigits] < m.ID[:timeDigits]
}

// identifyReplies sets the identity of each reply. It runs at the end of the rollout, when each reply has all its
// calls.
func identifyReplies(c *convo.Conversation) {
	var identities identifier
	for _, s := range c.Steps {
		if s.Turn == nil {
			continue
		}
		firstCall := ""
		if calls := s.Turn.Reply.Content.Calls(); len(calls) > 0 {
			firstCall = calls[0].ProviderID
		}
		s.Turn.Identity = identities.next(s.Turn.Task, firstCall)
	}
}
