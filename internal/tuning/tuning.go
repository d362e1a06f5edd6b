// Package tuning has the rules for a model's settings that hold for every API: how a model reports and checks its
// settings, which values are valid, and how one model inherits another's.
package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// model is any runtime.Model, or nil.
type model interface{ Name() string }

// Of returns a model's settings, or none if the model does not report them.
func Of(m model) eventlog.Settings {
	if tuned, ok := find[interface{ Settings() eventlog.Settings }](m); ok {
		return tuned.Settings()
	}
	return eventlog.Settings{}
}

// Check says why a model cannot work with these settings. A model that has no check of its own takes any.
func Check(m model, s eventlog.Settings) error {
	if checker, ok := find[interface{ CheckSettings(eventlog.Settings) error }](m); ok {
		return checker.CheckSettings(s)
	}
	return nil
}

// Inherit returns a model's own settings, with the gaps filled from those of another model. It leaves out a setting that
// this model would refuse, alone or together with the rest.
func Inherit(m model, from eventlog.Settings) eventlog.Settings {
	merged := Of(m)
	for _, fill := range []func(*eventlog.Settings){
		func(s *eventlog.Settings) { s.MaxTokens = cmp.Or(s.MaxTokens, from.MaxTokens) },
		func(s *eventlog.Settings) { s.Effort = cmp.Or(s.Effort, from.Effort) },
		func(s *eventlog.Settings) { s.ThinkingBudget = cmp.Or(s.ThinkingBudget, from.ThinkingBudget) },
		func(s *eventlog.Settings) { s.ToolChoice = cmp.Or(s.ToolChoice, from.ToolChoice) },
		func(s *eventlog.Settings) { s.Temperature = cmp.Or(s.Temperature, from.Temperature) },
		func(s *eventlog.Settings) { s.TopP = cmp.Or(s.TopP, from.TopP) },
		func(s *eventlog.Settings) { s.Stop = cmp.Or(s.Stop, from.Stop) },
	} {
		tried := merged
		if fill(&tried); Check(m, tried) == nil {
			merged = tried
		}
	}
	return merged
}

// For returns the settings that apply to a request. A summary, a handoff or a review has no tools to choose from, and must
// not be cut short where it quotes a stop sequence. An interim reply is for the user, like that of a turn.
func For(purpose eventlog.Purpose, s eventlog.Settings) eventlog.Settings {
	if purpose != "" && purpose != eventlog.PurposeInterim {
		s.ToolChoice, s.Stop = "", ""
	}
	return s
}

// Choice reads a tool choice as people write it. Anthropic's word for "required" is "any".
func Choice(text string) eventlog.ToolChoice {
	if text == "any" {
		return eventlog.ToolChoiceRequired
	}
	return eventlog.ToolChoice(text)
}

// CheckChoice says why an agent with these tools cannot follow a tool choice.
func CheckChoice(choice eventlog.ToolChoice, tools []string) error {
	switch {
	case choice.Forces() && len(tools) == 0:
		return fmt.Errorf("tool_choice must be auto or none for an agent that has no tools, not %.80q", choice)
	case choice.Tool() != "" && !slices.Contains(tools, choice.Tool()):
		return fmt.Errorf("tool_choice must be auto, none, required or one of its tools, not %.80q; the tools are %.2000s", choice, strings.Join(tools, ", "))
	}
	return nil
}

// MaxTemperature is the highest that any of the APIs takes.
const MaxTemperature = 2

// CheckRanges finds a value that no model of an API takes, given that API's highest temperature.
func CheckRanges(s eventlog.Settings, maxTemperature float64) error {
	within := func(d eventlog.Decimal, most float64) bool { return d == "" || d.Float() >= 0 && d.Float() <= most }
	switch {
	case !within(s.Temperature, maxTemperature):
		return fmt.Errorf("temperature must be from 0 to %g, not %.20s", maxTemperature, s.Temperature)
	case !within(s.TopP, 1):
		return fmt.Errorf("top_p must be from 0 to 1, not %.20s", s.TopP)
	case s.MaxTokens < 0:
		return errors.New("max_tokens cannot be negative")
	case s.ThinkingBudget < 0:
		return errors.New("thinking_budget cannot be negative")
	}
	return checkStop(s.Stop)
}
