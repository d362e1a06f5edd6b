package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
)

// Settings are the keys of an agent file that say how a model is to reply.
type Settings struct {
	MaxTokens      Whole    `yaml:"max_tokens" json:"max_tokens"`
	Effort         string   `yaml:"effort" json:"effort"`
	ThinkingBudget Whole    `yaml:"thinking_budget" json:"thinking_budget"`
	Temperature    *float64 `yaml:"temperature" json:"temperature"`
	TopP           *float64 `yaml:"top_p" json:"top_p"`
	ToolChoice     string   `yaml:"tool_choice" json:"tool_choice"`
}

// InheritSettings is for a session that a program made. Its settings are used again, as far as the model takes them.
func (e *Endpoint) InheritSettings(recorded eventlog.Settings) {
	e.inherited = settingsOf(recorded).handedDown().recorded()
}

// FitRecorded is for a recipe that comes from a recording, whose settings no flag can change. It leaves out those that
// the models now refuse, and says what has changed. was is what the recording had for the recipe's own model.
func (r *Recipe) FitRecorded(was eventlog.Settings) (notices []string) {
	note := func(whose string, was eventlog.Settings, now Settings) {
		if was != now.recorded() {
			notices = append(notices, fmt.Sprintf("Not all the recorded settings are used with %s: they have changed from %s to %s.", whose, was, now.recorded()))
		}
	}
	r.Settings, r.inherited = r.taken(cmp.Or(r.recorded(), r.inherited)), eventlog.Settings{}
	note(r.Model, was, r.Settings)
	for name, role := range r.roles {
		was := role.recorded()
		role.Settings = r.endpointOf(role).taken(was)
		note(name, was, role.Settings)
	}
	return notices
}

// taken returns those of some settings that the endpoint's model takes. If there is no such model, it returns them all.
func (e *Endpoint) taken(s eventlog.Settings) Settings {
	bare := *e
	bare.Settings, bare.inherited = Settings{}, s
	if _, err := bare.Connect(); err != nil { // which Build will report
		return settingsOf(s)
	}
	return bare.Settings
}

// settingsError is a fault in a model's settings, which only an agent file can mend.
type settingsError struct{ error }

// locate names the agent file in an error about its settings.
func (r *Recipe) locate(err error) error {
	if _, ok := errors.AsType[settingsError](err); ok && r.file != "" {
		return fmt.Errorf("%s: %w", r.file, err)
	}
	return err
}

// checkChoices finds a tool_choice that the recipe's own agent cannot follow. A team's roles get their tools later.
func (b *Built) checkChoices(r *Recipe) error {
	if r.IsTeam {
		return nil
	}
	tools := b.Agent.Tools
	if r.Memory != "" {
		tools = slices.Concat(tools, runtime.MemoryTools(nil))
	}
	if err := checkChoice(b.Agent.Model, tools); err != nil {
		return err
	}
	if err := checkChoice(b.Agent.Fallback, tools); err != nil {
		return fmt.Errorf("fallback: %w", err)
	}
	return nil
}

func checkChoice(model runtime.Model, tools []runtime.Tool) error {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Def().Name)
	}
	if err := tuning.CheckChoice(tuning.Of(model).ToolChoice, names); err != nil {
		return settingsError{err}
	}
	return nil
}

// withoutChoice is the recipe as a child that has no tools inherits it.
func (r *Recipe) withoutChoice() *Recipe {
	bare := *r
	bare.ToolChoice = ""
	if r.Fallback != nil {
		bare.Fallback = new(*r.Fallback)
		bare.Fallback.ToolChoice = ""
	}
	return &bare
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
		MaxTokens: int(s.MaxTokens), Effort: s.Effort, ThinkingBudget: int(s.ThinkingBudget),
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
		MaxTokens: Whole(s.MaxTokens), Effort: s.Effort, ThinkingBudget: Whole(s.ThinkingBudget),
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
