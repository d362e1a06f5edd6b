package anthropic

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
)

// MaxTokens bounds a reply, thinking included. The default is the most that the model can write. For a model that
// agentlog does not know it is 32,000, or more where a [ThinkingBudget] needs it. A server that refuses it gets less.
func MaxTokens(n int) Option { return optionFunc(func(s *settings) { s.Settings.MaxTokens = n }) }

// Effort turns on thinking at one of the levels "low", "medium", "high", "xhigh" and "max". Each model gets it in the form
// that it takes: as adaptive thinking from Claude 4.6 on, and as a budget before that. A model that cannot think gets nothing.
func Effort(level string) Option { return optionFunc(func(s *settings) { s.Settings.Effort = level }) }

// ThinkingBudget turns on thinking of up to n tokens, at least 1,024. The models from Claude 4.7 on take only an [Effort].
func ThinkingBudget(n int) Option {
	return optionFunc(func(s *settings) { s.Settings.ThinkingBudget = n })
}

// Temperature sets how random a reply is, from 0 to 1. A model that thinks takes none, nor do those from Claude 4.7 on.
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
// A summary or a review is sent none.
type Stop string

func (text Stop) apply(s *settings) { s.Settings.Stop = tuning.AddStop(s.Settings.Stop, string(text)) }

// Settings returns what the options have set, for a session to record. See [runtime.Model].
func (m *Model) Settings() eventlog.Settings { return m.client.Settings() }

// CheckSettings says why the API would refuse these settings for this model. See [runtime.Model].
func (m *Model) CheckSettings(s eventlog.Settings) error { return m.client.CheckSettings(s) }
