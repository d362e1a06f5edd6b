package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/anthropic"
	"github.com/agentlog/agentlog/runtime/model/openai"
)

const modelForms = "anthropic:NAME, openai:NAME or openai-chat:NAME"

// ModelPrefixes are what a model's name may begin with.
var ModelPrefixes = []string{"anthropic:", "openai:", "openai-chat:"}

// Connect makes the model, which is nil for the nil Endpoint. Nothing is sent yet.
func (e *Endpoint) Connect() (runtime.Model, error) {
	if e == nil {
		return nil, nil
	}
	variable := "OPENAI_BASE_URL"
	if strings.HasPrefix(e.Model, "anthropic:") {
		variable = "ANTHROPIC_BASE_URL"
	}
	e.EnvBaseURL = cmp.Or(os.Getenv(variable), e.EnvBaseURL)
	if err := e.check(); err != nil {
		return nil, err
	}
	model, err := e.adapter()
	if err != nil {
		return nil, err
	}
	if err := tuning.Check(model, e.recorded()); err != nil {
		return nil, settingsError{err}
	}
	if e.inherited == (eventlog.Settings{}) {
		return model, nil
	}
	e.Settings, e.inherited = settingsOf(tuning.Inherit(model, e.inherited)), eventlog.Settings{}
	return e.adapter()
}

func (e *Endpoint) adapter() (runtime.Model, error) {
	switch provider, name, _ := strings.Cut(e.Model, ":"); {
	case name == "":
	case provider == "anthropic":
		return anthropic.New(name, e.anthropicOptions()...), nil
	case provider == "openai":
		return openai.Responses(name, e.openaiOptions()...), nil
	case provider == "openai-chat":
		return openai.Chat(name, e.openaiOptions()...), nil
	}
	return nil, fmt.Errorf("a model is %s, not %.80q", modelForms, e.Model)
}

// Scope tells one endpoint's kept answers from another's. Files of answers hold its digest, so its form must not change.
// It need not name every setting, since each answer's key has them all.
func (e *Endpoint) Scope() string {
	return fmt.Sprintf("{%s %s %s %s %d %s %s}", e.Model, e.BaseURL, e.EnvBaseURL, e.KeyEnv, e.MaxTokens, e.Effort, e.IdleTimeout)
}

func (e *Endpoint) url() string { return cmp.Or(e.BaseURL, e.EnvBaseURL) }

// LeaveFor forgets the recipe's server, and the keys that were named for it, if baseURL is on another server.
// It is for a recipe whose server is settled, as a recorded one is: no URL then means the provider's own.
func (r *Recipe) LeaveFor(baseURL string) {
	if baseURL == "" || origin.SameText(r.url(), baseURL) {
		return
	}
	r.BaseURL, r.EnvBaseURL, r.KeyEnv = "", "", ""
	roles := []*Role{&r.Team.Planner, &r.Team.Generator, &r.Team.Evaluator}
	for i := range r.Agents {
		roles = append(roles, &r.Agents[i].Role)
	}
	for _, role := range roles {
		if role.BaseURL == "" && !ofOtherProvider(role.Model, r.Model) { // it is served wherever the recipe's model is
			role.KeyEnv = ""
		}
	}
}

// SetServer sets the base URL and the key's variable, where they are given. A key that was named beside another base
// URL is dropped. One that an agent file names by itself is for whichever server is chosen.
func (r *Recipe) SetServer(baseURL, keyEnv string) {
	if r.url() != "" {
		r.LeaveFor(baseURL)
	}
	r.BaseURL, r.KeyEnv = cmp.Or(baseURL, r.BaseURL), cmp.Or(keyEnv, r.KeyEnv)
}

func (e *Endpoint) check() error {
	switch u, err := url.Parse(e.BaseURL); {
	case e.Model == "":
		return errors.New("no model is chosen: give --model " + modelForms)
	case e.BaseURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("the base URL must begin with http:// or https://, and name a host") // it may hold a password
	case e.KeyEnv != "" && os.Getenv(e.KeyEnv) == "":
		return errors.New("--key-env and key_env must name an environment variable that is set") // it may be the key itself
	case e.IdleTimeout < 0:
		return errors.New("idle_timeout cannot be negative")
	}
	return nil
}

// anthropicOptions and openaiOptions pass on what the endpoint sets, and leave the rest to the adapter's defaults.
func (e *Endpoint) anthropicOptions() []anthropic.Option {
	return slices.Concat(
		ifSet(anthropic.BaseURL, e.url()), ifSet(anthropic.APIKey, os.Getenv(e.KeyEnv)), ifSet(anthropic.IdleTimeout, e.IdleTimeout),
		ifSet(anthropic.MaxTokens, int(e.MaxTokens)), ifSet(anthropic.Effort, e.Effort), ifSet(anthropic.ThinkingBudget, int(e.ThinkingBudget)),
		ifGiven(anthropic.Temperature, e.Temperature), ifGiven(anthropic.TopP, e.TopP), ifSet(anthropic.ToolChoice, e.ToolChoice),
	)
}

func (e *Endpoint) openaiOptions() []openai.Option {
	return slices.Concat(
		ifSet(openai.BaseURL, e.url()), ifSet(openai.APIKey, os.Getenv(e.KeyEnv)), ifSet(openai.IdleTimeout, e.IdleTimeout),
		ifSet(openai.MaxTokens, int(e.MaxTokens)), ifSet(openai.Effort, e.Effort),
		ifGiven(openai.Temperature, e.Temperature), ifGiven(openai.TopP, e.TopP), ifSet(openai.ToolChoice, e.ToolChoice),
	)
}

// ifGiven is for a number of which zero is a value like any other.
func ifGiven[O any](option func(float64) O, value *float64) []O {
	if value == nil {
		return nil
	}
	return []O{option(*value)}
}

func ifSet[V comparable, O any](option func(V) O, value V) []O {
	var unset V
	if value == unset {
		return nil
	}
	return []O{option(value)}
}
