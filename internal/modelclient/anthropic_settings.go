package modelclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/internal/wire/anthropic"
)

// CheckSettings says why the API would refuse these settings for this model. See [runtime.Model].
func (m *AnthropicModel) CheckSettings(s eventlog.Settings) error {
	if err := tuning.CheckRanges(s, 1); err != nil {
		return err
	}
	switch longest := m.limitFor(s); {
	case s.Effort != "" && !slices.Contains(pricing.ClaudeEfforts, s.Effort):
		return fmt.Errorf("effort must be one of %s, not %.20q", strings.Join(pricing.ClaudeEfforts, ", "), s.Effort)
	case s.ThinkingBudget > 0 && s.ThinkingBudget < anthropic.MinThinkingBudget:
		return fmt.Errorf("thinking_budget must be at least %d", anthropic.MinThinkingBudget)
	case s.ThinkingBudget > 0 && s.ToolChoice.Forces():
		return errors.New("tool_choice cannot force a call together with thinking_budget; remove one of them")
	case s.MaxTokens > 0 && s.ThinkingBudget >= s.MaxTokens:
		return errors.New("thinking_budget must be below max_tokens, which includes the thinking")
	case slices.ContainsFunc(tuning.Stops(s.Stop), func(stop string) bool { return strings.TrimSpace(stop) == "" }):
		return errors.New("stop cannot have a text that is only white space for anthropic: models")
	case m.claude == nil:
		return nil
	case m.claude.Budget && s.ThinkingBudget >= longest:
		return fmt.Errorf("thinking_budget must be below %d, the longest reply of %s", longest, m.name)
	}
	if why := claudeRefusal(m.claude, s); why != "" {
		return errors.New(m.name + " " + why)
	}
	return nil
}

// claudeRefusal says which of the settings a Claude model does not take, in words that follow its name. It returns ""
// if the model takes them all.
func claudeRefusal(c *pricing.Claude, s eventlog.Settings) string {
	const minTopP = 0.95 // while the model thinks
	thinks := s.ThinkingBudget > 0 || s.Effort != "" && (c.Adaptive || c.Budget)
	setsTemperature := s.Temperature != "" && s.Temperature.Float() != 1
	switch {
	case s.ThinkingBudget > 0 && !c.Budget && c.Adaptive:
		return "takes no thinking_budget; set effort instead"
	case s.ThinkingBudget > 0 && !c.Budget:
		return "cannot think; remove thinking_budget"
	case !c.Sampling && (setsTemperature || s.TopP != "" && s.TopP.Float() != 1):
		return "takes neither temperature nor top_p; remove them"
	case !c.BothSamplings && s.Temperature != "" && s.TopP != "":
		return "takes temperature or top_p, but not both"
	case thinks && (setsTemperature || s.TopP.Float() < minTopP):
		return "takes no temperature but 1, and no top_p below 0.95, while it thinks; remove that, or effort and thinking_budget"
	case s.ToolChoice.Forces() && !c.ForcedTool:
		return "cannot be forced to call a tool; remove tool_choice, and ask for the call in the prompt"
	case s.ToolChoice.Forces() && thinks && !c.Adaptive:
		return "cannot be forced to call a tool while it thinks; remove tool_choice or effort"
	}
	return ""
}
