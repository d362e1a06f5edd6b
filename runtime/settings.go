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
	var tools []string
	for _, tool := range a.Tools {
		tools = append(tools, tool.def.Name)
	}
	for _, model := range []Model{a.Model, a.Fallback} { // a review has no tools
		if err := tuning.CheckChoice(tuning.Of(model).ToolChoice, tools); err != nil {
			return fmt.Errorf("agent %s: %w", a.Name, err)
		}
	}
	return nil
}
