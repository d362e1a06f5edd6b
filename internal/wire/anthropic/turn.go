package anthropic

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// The API treats a whole loop of calls and results as one turn, and a model can think within a budget only in a turn that
// began with thinking. That thinking is missing after a compaction, or if another model began the turn. Any text from the
// user begins a new turn, so adding a few words after the latest results brings thinking back.
const (
	newTurnText = "(Go on with the task.)"
	// turnLacksThinking is the reason that is recorded when thinking cannot be brought back.
	turnLacksThinking = "the task under way no longer begins with thinking"
)

// restartTurn makes a message begin a new turn, and reports whether that is possible. It is not possible for a reply
// that is to be continued.
func restartTurn(m *message) bool {
	if m.Role == eventlog.RoleUser && m.Content[len(m.Content)-1].Type == "tool_result" {
		m.Content = append(m.Content, block{Type: "text", Text: newTurnText})
	}
	return m.Role == eventlog.RoleUser
}

// restartEarlierTurns adds newTurnText wherever an earlier request had it, so that requests grow only at the end. It
// reports whether the current turn began without thinking.
func restartEarlierTurns(messages []message) (lacksThinking bool) {
	begun := false
	for i, m := range messages {
		switch first := m.Content[0]; {
		case m.Role == eventlog.RoleUser && first.Type != "tool_result":
			begun, lacksThinking = false, false
		case m.Role == eventlog.RoleUser:
		case !begun:
			begun, lacksThinking = true, !first.isThinking()
		case lacksThinking && first.isThinking():
			lacksThinking = !restartTurn(&messages[i-1])
		}
	}
	return lacksThinking
}

// mayThink reports whether a budget is allowed on a server where turns cannot be restarted. It is not allowed in the
// middle of a turn that began without thinking.
func mayThink(messages []message) bool {
	may := true
	for _, m := range slices.Backward(messages) {
		if m.Role == eventlog.RoleAssistant {
			may = m.Content[0].isThinking()
		} else if m.Content[0].Type != "tool_result" {
			break
		}
	}
	return may
}
