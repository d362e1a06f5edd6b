package recipe

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
)

// Settings are the keys of an agent file that say how a model is to reply.
type Settings struct {
	MaxTokens      int      `yaml:"max_tokens" json:"max_tokens"`
	Effort         string   `yaml:"effort" json:"effort"`
	ThinkingBudget int      `yaml:"thinking_budget" json:"thinking_budget"`
	Temperature    *float64 `yaml:"temperature" json:"temperature"`
	TopP           *float64 `yaml:"top_p" json:"top_p"`
	ToolChoice     string   `yaml:"tool_choice" json:"tool_choice"`
}

// InheritSettings is for a session that a program made. Its settings are used again, as far as the model takes them.
func (e *Endpoint) InheritSettings(recorded eventlog.Settings) {
	e.inherited = settingsOf(recorded).handedDown().recorded()
}

// portable returns the settings that mean the same to every provider.
func (s Settings) portable() Settings {
	return Settings{Temperature: s.Temperature, TopP: s.TopP, ToolChoice: s.ToolChoice}
}

// recorded returns the settings in the form that models check and sessions record.
func (s Settings) recorded() eventlog.Settings {
	decimal := func(x *float64) eventlog.Decimal {
		if x == nil {
			return ""
		}
		return eventlog.DecimalOf(*x)
	}
	return eventlog.Settings{
		MaxTokens: s.MaxTokens, Effort: s.Effort, ThinkingBudget: s.ThinkingBudget,
		Temperature: decimal(s.Temperature), TopP: decimal(s.TopP), ToolChoice: tuning.Choice(s.ToolChoice),
	}
}

// settingsOf is the reverse of [Settings.recorded].
func settingsOf(s eventlog.Settings) Settings {
	number := func(d eventlog.Decimal) *float64 {
		if d == "" {
			return nil
		}
		return new(d.Float())
	}
	return Settings{
		MaxTokens: s.MaxTokens, Effort: s.Effort, ThinkingBudget: s.ThinkingBudget,
		Temperature: number(s.Temperature), TopP: number(s.TopP), ToolChoice: string(s.ToolChoice),
	}
}

// handedDown is what another agent gets of these settings. That is not a choice of one tool, which it may not have.
func (s Settings) handedDown() Settings {
	if tuning.Choice(s.ToolChoice).Tool() != "" {
		s.ToolChoice = ""
	}
	return s
}
