package agentfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/strictyaml"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
)

// Settings are the keys of an agent file that say how a model is to reply.
type Settings struct {
	MaxTokens      strictyaml.Integer `yaml:"max_tokens" json:"max_tokens"`
	Effort         string             `yaml:"effort" json:"effort"`
	ThinkingBudget strictyaml.Integer `yaml:"thinking_budget" json:"thinking_budget"`
	Temperature    *float64           `yaml:"temperature" json:"temperature"`
	TopP           *float64           `yaml:"top_p" json:"top_p"`
	ToolChoice     string             `yaml:"tool_choice" json:"tool_choice"`
	Stop           stopList           `yaml:"stop" json:"stop,omitzero"`
}

// stopList is stop sequences in the form of [eventlog.Settings]. A file has a list of texts, or only one.
type stopList string

// UnmarshalYAML implements yaml.Unmarshaler.
func (l *stopList) UnmarshalYAML(node *yaml.Node) error {
	texts := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		texts = node.Content
	}
	for _, text := range texts {
		if text.Kind != yaml.ScalarNode || text.ShortTag() == "!!null" {
			return fmt.Errorf("line %d: want a text or a list of texts", text.Line)
		}
		*l = stopList(tuning.AddStop(string(*l), text.Value))
	}
	return nil
}

// InheritSettings reuses the settings of a session that another program started, as far as the model accepts them.
func (e *Endpoint) InheritSettings(recorded eventlog.Settings) {
	e.inherited = settingsOf(recorded).inheritable().recorded()
}

// DropRefusedSettings removes the recorded settings that the models now refuse, since no flag could change them. It
// returns a notice for each model whose settings have changed. was is what the session recorded for the main model.
func (r *Config) DropRefusedSettings(was eventlog.Settings) (notices []string) {
	note := func(whose string, was eventlog.Settings, now Settings) {
		if was != now.recorded() {
			notices = append(notices, fmt.Sprintf("Not all the recorded settings are used with %s: they have changed from %s to %s.", whose, was, now.recorded()))
		}
	}
	r.Settings, r.inherited = r.accepted(cmp.Or(r.recorded(), r.inherited)), eventlog.Settings{}
	note(r.Model, was, r.Settings)
	for name, role := range r.roles {
		was := role.recorded()
		role.Settings = r.endpointOf(role).accepted(was)
		note(name, was, role.Settings)
	}
	return notices
}

// accepted returns the part of s that the endpoint's model accepts. If the model cannot be made, it returns all of s.
func (e *Endpoint) accepted(s eventlog.Settings) Settings {
	bare := *e
	bare.Settings, bare.inherited = Settings{}, s
	if _, err := bare.Connect(); err != nil { // Build will report the error.
		return settingsOf(s)
	}
	return bare.Settings
}

// settingsError is a mistake in a model's settings, which can be corrected only in an agent file.
type settingsError struct{ error }

// withFileName adds the agent file's name to a settingsError.
func (r *Config) withFileName(err error) error {
	if _, ok := errors.AsType[settingsError](err); ok && r.file != "" {
		return fmt.Errorf("%s: %w", r.file, err)
	}
	return err
}

// checkChoices rejects a tool_choice that names a tool the agent lacks. It skips a team, whose roles get their tools
// later.
func (b *Built) checkChoices(r *Config) error {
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

// withoutChoice returns a copy with no tool_choice, for a child that has no tools to inherit from.
func (r *Config) withoutChoice() *Config {
	bare := *r
	bare.ToolChoice = ""
	if r.Fallback != nil {
		bare.Fallback = new(*r.Fallback)
		bare.Fallback.ToolChoice = ""
	}
	return &bare
}

// providerNeutral returns the settings that mean the same to every provider.
func (s Settings) providerNeutral() Settings {
	return Settings{Temperature: s.Temperature, TopP: s.TopP, ToolChoice: s.ToolChoice, Stop: s.Stop}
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
		Temperature: decimal(s.Temperature), TopP: decimal(s.TopP), ToolChoice: tuning.Choice(s.ToolChoice), Stop: string(s.Stop),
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
		MaxTokens: strictyaml.Integer(s.MaxTokens), Effort: s.Effort, ThinkingBudget: strictyaml.Integer(s.ThinkingBudget),
		Temperature: number(s.Temperature), TopP: number(s.TopP), ToolChoice: string(s.ToolChoice), Stop: stopList(s.Stop),
	}
}

// inheritable returns the settings that another agent may inherit. That excludes the choice of one tool, which the
// other may not have.
func (s Settings) inheritable() Settings {
	if tuning.Choice(s.ToolChoice).Tool() != "" {
		s.ToolChoice = ""
	}
	return s
}
