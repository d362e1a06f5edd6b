package openai

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
)

// MaxTokens bounds a reply, reasoning included. The default is the server's.
func MaxTokens(n int) Option { return optionFunc(func(s *settings) { s.Settings.MaxTokens = n }) }

// Effort sets the reasoning effort, such as "low", "medium" or "high". These APIs have no budget for thinking.
func Effort(level string) Option { return optionFunc(func(s *settings) { s.Settings.Effort = level }) }

// Temperature sets how random a reply is, from 0 to 2. OpenAI's models take none while they reason.
func Temperature(t float64) Option {
	return optionFunc(func(s *settings) { s.Settings.Temperature = eventlog.DecimalOf(t) })
}

// TopP has the model choose among the likeliest tokens whose probabilities add up to p, from 0 to 1.
func TopP(p float64) Option {
	return optionFunc(func(s *settings) { s.Settings.TopP = eventlog.DecimalOf(p) })
}

// ToolChoice is "auto", "none", "required" (or "any"), or the name of a tool. The last two force a call only in the first
// reply to a task, so that the model can finish.
func ToolChoice(choice string) Option {
	return optionFunc(func(s *settings) { s.Settings.ToolChoice = tuning.Choice(choice) })
}

// Stop is an option, written Stop("END"): a reply ends before the model writes that text. Give one for each such text.
// Only [Chat] takes them. A summary or a review is sent none.
type Stop string

func (text Stop) apply(s *settings) { s.Settings.Stop = tuning.AddStop(s.Settings.Stop, string(text)) }

// Settings returns what the options have set, for a session to record. See [runtime.Model].
func (m *Model) Settings() eventlog.Settings { return m.client.Settings() }

// CheckSettings says why the API would refuse these settings for this model. See [runtime.Model].
func (m *Model) CheckSettings(s eventlog.Settings) error { return m.client.CheckSettings(s) }
