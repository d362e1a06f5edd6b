package openai

import (
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/internal/tuning"
)

// MaxTokens bounds a reply, reasoning included. The default is the server's.
func MaxTokens(n int) Option { return func(s *settings) { s.reply.MaxTokens = n } }

// Effort sets the reasoning effort, such as "low", "medium" or "high". These APIs have no budget for thinking.
func Effort(level string) Option { return func(s *settings) { s.reply.Effort = level } }

// Temperature sets how random a reply is, from 0 to 2. OpenAI's models take none while they reason.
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
	if err := tuning.CheckRanges(s, tuning.MaxTemperature); err != nil {
		return err
	}
	samples := s.Temperature != "" && s.Temperature.Float() != 1 || s.TopP != "" && s.TopP.Float() != 1
	switch {
	case s.ThinkingBudget > 0:
		return errors.New("thinking_budget is only for anthropic: models; set effort instead")
	case samples && m.unusable == nil && (m.isOpenAI() || m.isAzure()) && pricing.FixedSampling(m.name, s.Effort):
		return fmt.Errorf("%s takes neither temperature nor top_p while it reasons; remove them", m.name)
	}
	return nil
}

// sampling is spelled alike in both APIs.
type sampling struct {
	Temperature eventlog.Decimal `json:"temperature,omitzero"`
	TopP        eventlog.Decimal `json:"top_p,omitzero"`
}
