package anthropic

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
)

// MaxTokens bounds a reply, thinking included. The default is the most that the model can write. For a model that
// agentlog does not know it is 32,000, or more where a [ThinkingBudget] needs it. A server that refuses it gets less.
func MaxTokens(n int) Option { return func(s *settings) { s.reply.MaxTokens = n } }

// Effort turns on thinking at one of the levels "low", "medium", "high", "xhigh" and "max". Each model gets it in the form
// that it takes: as adaptive thinking from Claude 4.6 on, and as a budget before that. A model that cannot think gets nothing.
func Effort(level string) Option { return func(s *settings) { s.reply.Effort = level } }

// ThinkingBudget turns on thinking of up to n tokens, at least 1,024. The models from Claude 4.7 on take only an [Effort].
func ThinkingBudget(n int) Option { return func(s *settings) { s.reply.ThinkingBudget = n } }

// Temperature sets how random a reply is, from 0 to 1. A model that thinks takes none, nor do those from Claude 4.7 on.
func Temperature(t float64) Option {
	return func(s *settings) { s.reply.Temperature = eventlog.DecimalOf(t) }
}

// TopP has the model choose among the likeliest tokens whose probabilities add up to p, from 0 to 1.
func TopP(p float64) Option { return func(s *settings) { s.reply.TopP = eventlog.DecimalOf(p) } }

// ToolChoice is "auto", "none", "required" (or "any"), or the name of a tool. The last two force a call only in the first
// reply to a task, so that the model can finish.
func ToolChoice(choice string) Option {
	return func(s *settings) { s.reply.ToolChoice = tuning.Choice(choice) }
}

// Settings returns what the options have set, for a session to record. See [runtime.Model].
func (m *Model) Settings() eventlog.Settings { return m.settings.reply }

// CheckSettings says why the API would refuse these settings for this model. See [runtime.Model].
func (m *Model) CheckSettings(s eventlog.Settings) error {
	if err := tuning.CheckRanges(s, 1); err != nil {
		return err
	}
	switch longest := m.maxOutput(s); {
	case s.Effort != "" && !slices.Contains(pricing.ClaudeEfforts, s.Effort):
		return fmt.Errorf("effort must be one of %s, not %.20q", strings.Join(pricing.ClaudeEfforts, ", "), s.Effort)
	case s.ThinkingBudget > 0 && s.ThinkingBudget < minThinking:
		return fmt.Errorf("thinking_budget must be at least %d", minThinking)
	case s.ThinkingBudget > 0 && s.ToolChoice.Forces():
		return errors.New("tool_choice cannot force a call together with thinking_budget; remove one of them")
	case s.MaxTokens > 0 && s.ThinkingBudget >= s.MaxTokens:
		return errors.New("thinking_budget must be below max_tokens, which includes the thinking")
	case m.claude == nil:
		return nil
	case m.claude.Budget && s.ThinkingBudget >= longest:
		return fmt.Errorf("thinking_budget must be below %d, the longest reply of %s", longest, m.name)
	}
	if why := refusal(m.claude, s); why != "" {
		return errors.New(m.name + " " + why)
	}
	return nil
}

// refusal says what a Claude model does not take, in words that follow its name.
func refusal(c *pricing.Claude, s eventlog.Settings) string {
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
