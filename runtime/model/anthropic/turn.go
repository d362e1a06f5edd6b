package anthropic

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// To the API, a whole loop of calls and results is one turn, and a model can think within a budget only in a turn that
// began with thinking. A turn has lapsed if that thinking is gone, as after a compaction, or if another model began it.
// Any text from the user begins a new turn, so a few words after the latest results bring thinking back.
const (
	reopening  = "(Go on with the task.)"
	lapsedTurn = "the task under way no longer begins with thinking"
)

// reopen makes a message begin a new turn, and reports whether it can. A reply that is to be continued cannot.
func reopen(m *message) bool {
	if m.Role == eventlog.RoleUser && m.Content[len(m.Content)-1].Type == "tool_result" {
		m.Content = append(m.Content, block{Type: "text", Text: reopening})
	}
	return m.Role == eventlog.RoleUser
}

// reopenEarlier puts the words back wherever they brought thinking back before, so that requests only grow at the end.
// It reports whether the turn under way has lapsed.
func reopenEarlier(messages []message) (lapsed bool) {
	begun := false
	for i, m := range messages {
		switch first := m.Content[0]; {
		case m.Role == eventlog.RoleUser && first.Type != "tool_result":
			begun, lapsed = false, false
		case m.Role == eventlog.RoleUser:
		case !begun:
			begun, lapsed = true, !first.isThinking()
		case lapsed && first.isThinking():
			lapsed = !reopen(&messages[i-1])
		}
	}
	return lapsed
}

// mayThink reports whether a budget is allowed if no turn can be reopened: not midway through a turn that did not begin with thinking.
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
