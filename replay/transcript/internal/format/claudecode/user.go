package claudecode

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
)

// author is what a line or a queued message records about who wrote it. Older versions have only IsMeta.
type author struct {
	IsMeta       loose.Scalar `json:"isMeta"`
	PromptSource loose.Scalar `json:"promptSource"`
	Origin       loose.Maybe[struct {
		Kind loose.Scalar `json:"kind"`
	}] `json:"origin"`
}

// humanOrigins are the origins that a person's words may have. Any other origin, including a future one, is the
// client's.
var humanOrigins = []loose.Scalar{"", "human", "channel", "slack-ping", "voice-call", "unclassified"}

func (s *author) isClient() bool {
	return s.IsMeta == "true" || s.PromptSource == "system" || !slices.Contains(humanOrigins, s.Origin.Value.Kind)
}

// addUserContent adds a user message as the user's words or as context, depending on its author.
func (r *reader) addUserContent(at eventlog.Time, blocks eventlog.Content, from *author) {
	// A subagent's task counts as its first user message, unless the client only sent it to warm a cache.
	switch isTask := r.subagent && r.messages == 1 && from.IsMeta != "true"; {
	case isTask && blocks.Text() == "Warmup", !isTask && from.isClient():
		r.AddContext(at, eventlog.RoleUser, blocks)
	case isTask || from.PromptSource == "typed" || from.Origin.Value.Kind == "human":
		r.AddUserMessage(at, blocks, clients.SplitClaudeInput)
	default:
		r.AddUserMessage(at, blocks, clients.SplitClaude)
	}
}
