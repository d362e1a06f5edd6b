package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/modelclient"
	"github.com/agentlog/agentlog/internal/origin"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/runtime"
)

const modelForms = "anthropic:NAME, openai:NAME or openai-chat:NAME"

// ModelPrefixes are the prefixes with which a model's name chooses its API.
var ModelPrefixes = []string{"anthropic:", "openai:", "openai-chat:"}

// Connect makes the model that the endpoint describes, or returns nil for a nil endpoint. Nothing is sent yet.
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
	config := modelclient.Config{BaseURL: e.url(), Key: os.Getenv(e.KeyEnv), Settings: e.recorded(), IdleTimeout: e.IdleTimeout}
	switch provider, name, _ := strings.Cut(e.Model, ":"); {
	case name == "":
	case provider == "anthropic":
		return modelclient.Anthropic(name, config), nil
	case provider == "openai":
		return modelclient.Responses(name, config), nil
	case provider == "openai-chat":
		return modelclient.Chat(name, config), nil
	}
	return nil, fmt.Errorf("a model is %s, not %.80q", modelForms, e.Model)
}

// Scope identifies the endpoint in a file of cached answers. Those files hold its digest, so its form must not change.
// It need not name every setting, because each answer's key has them all.
func (e *Endpoint) Scope() string {
	return fmt.Sprintf("{%s %s %s %s %d %s %s}", e.Model, e.BaseURL, e.EnvBaseURL, e.KeyEnv, e.MaxTokens, e.Effort, e.IdleTimeout)
}

func (e *Endpoint) url() string { return cmp.Or(e.BaseURL, e.EnvBaseURL) }

// LeaveFor forgets the configured server, and the keys that were named for it, if baseURL is on another server. Use it
// where the server is already settled, as in a recorded session. Having no URL then means the provider's own server.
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
		if role.BaseURL == "" && !ofOtherProvider(role.Model, r.Model) { // the role shares the agent's server
			role.KeyEnv = ""
		}
	}
}

// SetServer sets the base URL and the key's variable, unless they are empty. A key that was named together with another
// base URL is dropped. A key that an agent file names without a base URL is kept for whichever server is chosen.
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
		return errors.New("the base URL must begin with http:// or https://, and name a host") // the URL is not quoted: it may hold a password
	case e.KeyEnv != "" && os.Getenv(e.KeyEnv) == "":
		return errors.New("--key-env and key_env must name an environment variable that is set") // the name is not quoted: it may be the key
	case e.IdleTimeout < 0:
		return errors.New("idle_timeout cannot be negative")
	}
	return nil
}

// ifSet returns the option for a value, or no option if the value is zero.
func ifSet[V comparable, O any](option func(V) O, value V) []O {
	var unset V
	if value == unset {
		return nil
	}
	return []O{option(value)}
}
