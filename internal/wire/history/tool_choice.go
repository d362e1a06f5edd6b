package history

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/providerlimits"
)

// ToolChoice returns the choice to send with this request, or "" to send none. A tool is given its name on the wire.
//
// A call is forced only when the model has been given something new to do: at the start, or after it has answered. The
// reply that follows a call is not forced, because a model that always had to call a tool could never finish.
func (r Request) ToolChoice(choice eventlog.ToolChoice) eventlog.ToolChoice {
	switch {
	case r.interim && len(r.Tools) > 0: // The tools are sent only because the history has calls of them.
		return eventlog.ToolChoiceNone
	case len(r.Tools) == 0, choice.Forces() && (r.afterInterim || r.midTask()):
		return ""
	case choice.Tool() == "":
		return choice
	}
	name := providerlimits.Name(choice.Tool())
	if !slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == name }) {
		return ""
	}
	return eventlog.ToolChoice(name)
}

// midTask reports whether the model's latest reply made calls, or is to be continued.
func (r Request) midTask() bool {
	for i, m := range slices.Backward(r.Messages) {
		if m.Role == eventlog.RoleAssistant {
			return i == len(r.Messages)-1 || len(m.Content.Calls()) > 0
		}
	}
	return false
}
