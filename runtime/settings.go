package runtime

import (
	"fmt"

	"github.com/agentlog/agentlog/internal/tuning"
)

// checkSettings finds a setting that one of the agent's models cannot work with, before a session is started with it.
func (a *Agent) checkSettings() error {
	for _, model := range []Model{a.Model, a.Fallback, a.Reviewer} {
		if err := tuning.Check(model, tuning.Of(model)); err != nil {
			return fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	for _, model := range []Model{a.Model, a.Fallback} { // a review has no tools
		if name := tuning.Of(model).ToolChoice.Tool(); name != "" && a.tool(name) == nil {
			return fmt.Errorf("agent %s: tool_choice must be auto, none, required or one of its tools, not %.80q", a.Name, name)
		}
	}
	return nil
}
