package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/internal/origin"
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
	switch provider, name, _ := strings.Cut(e.Model, ":"); {
	case name == "":
	case provider == "anthropic":
		return anthropic.New(name, optionsOf(e, anthropic.BaseURL, anthropic.APIKey, anthropic.Effort, anthropic.MaxTokens, anthropic.IdleTimeout)...), nil
	case provider == "openai":
		return openai.Responses(name, e.openaiOptions()...), nil
	case provider == "openai-chat":
		return openai.Chat(name, e.openaiOptions()...), nil
	}
	return nil, fmt.Errorf("a model is %s, not %.80q", modelForms, e.Model)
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
	case e.MaxTokens < 0 || e.IdleTimeout < 0:
		return errors.New("max_tokens and idle_timeout cannot be negative")
	}
	return nil
}

func (e *Endpoint) openaiOptions() []openai.Option {
	return optionsOf(e, openai.BaseURL, openai.APIKey, openai.Effort, openai.MaxTokens, openai.IdleTimeout)
}

// optionsOf gives an adapter's options for what the endpoint sets, and leaves the rest to its defaults.
func optionsOf[O any](e *Endpoint, baseURL, key, effort func(string) O, maxTokens func(int) O, idle func(time.Duration) O) []O {
	return slices.Concat(ifSet(baseURL, e.url()), ifSet(key, os.Getenv(e.KeyEnv)), ifSet(effort, e.Effort),
		ifSet(maxTokens, e.MaxTokens), ifSet(idle, e.IdleTimeout))
}

func ifSet[V comparable, O any](option func(V) O, value V) []O {
	var unset V
	if value == unset {
		return nil
	}
	return []O{option(value)}
}
