package agentfile

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

// Example is the agent file that init writes.
//
//go:embed agent.yaml
var Example string

// Config is the content of an agent file. It holds the names of secrets and never their values, so a session can record
// it. The record leaves out the prompt and the policy, which a session stores anyway.
type Config struct {
	Name     string `yaml:"name" json:"name"`
	Endpoint `yaml:",inline"`
	Fallback *Endpoint `yaml:"fallback" json:"fallback"`
	Reviewer *Endpoint `yaml:"reviewer" json:"reviewer"`
	Prompt   string    `yaml:"prompt" json:"-"`
	Policy   string    `yaml:"policy" json:"-"`

	Workspace    string        `yaml:"workspace" json:"workspace"`
	Tools        *[]string     `yaml:"tools" json:"tools"` // nil for all
	ShellTimeout time.Duration `yaml:"shell_timeout" json:"shell_timeout"`
	Env          Env           `yaml:"env" json:"env"`
	Sandbox      Sandbox       `yaml:"sandbox" json:"sandbox"`
	MCP          []Server      `yaml:"mcp" json:"mcp"`
	Agents       []Child       `yaml:"agents" json:"agents"`
	Secrets      []string      `yaml:"secrets" json:"secrets"`

	GoalCheck string              `yaml:"goal_check" json:"goal_check"`
	Recheck   string              `yaml:"recheck" json:"recheck"`
	Result    Schema              `yaml:"result" json:"result"`
	Revisions *strictyaml.Integer `yaml:"revisions" json:"revisions"`
	Questions bool                `yaml:"questions" json:"questions,omitzero"`

	Progress      bool   `yaml:"progress" json:"progress"`
	ProgressCheck string `yaml:"progress_check" json:"progress_check"`
	Memory        string `yaml:"memory" json:"memory"`

	Team Team `yaml:"team" json:"team"`
	// IsTeam is set for a session that the command team has started.
	IsTeam bool `yaml:"-" json:"is_team"`

	// Protect lists the files that set the agent's limits, which its tools may not touch.
	Protect []string `yaml:"-" json:"protect"`
	// PolicyFile is where the policy is read again when a session goes on: a path, or the reference to a built-in policy.
	// PolicyDigest is set instead for a policy that cannot be read again, such as one from a pipe.
	// ForeignPolicy is set if the session has a policy that someone else chose.
	PolicyFile    string `yaml:"-" json:"policy_file"`
	PolicyDigest  string `yaml:"-" json:"policy_digest"`
	ForeignPolicy bool   `yaml:"-" json:"senders_policy"`
	// IsService is set for an agent that takes up its sessions by itself: that of serve or worker.
	IsService bool `yaml:"-" json:"served"`
	// Log is the real path of the log that the Config was recorded in, or the id of a database.
	Log string `yaml:"-" json:"log"`

	lastPolicy   string   // the policy that the session last had, unless that is the shipped one
	file         string   // the agent file as the user named it, if there is one
	dir          string   // the agent file's folder
	extraSecrets []string // see AddSecrets
}

// Endpoint is a model, and where it is served.
type Endpoint struct {
	Model   string `yaml:"model" json:"model"`
	BaseURL string `yaml:"base_url" json:"base_url"`
	// EnvBaseURL is the value of the provider's base URL variable at the last run. A later run in a shell without that
	// variable then reaches the same server.
	EnvBaseURL  string        `yaml:"-" json:"env_base_url"`
	KeyEnv      string        `yaml:"key_env" json:"key_env"`
	IdleTimeout time.Duration `yaml:"idle_timeout" json:"idle_timeout"`
	Settings    `yaml:",inline"`

	inherited eventlog.Settings // defaults for Settings, used only where the model accepts them
}

// Server is an MCP server. In Env and Headers, ${NAME} stands for a variable of the environment.
type Server struct {
	Name    string            `yaml:"name" json:"name"`
	Command []string          `yaml:"command" json:"command"`
	Env     Env               `yaml:"env" json:"env"`
	URL     string            `yaml:"url" json:"url"`
	Headers map[string]string `yaml:"headers" json:"headers"`
	Timeout time.Duration     `yaml:"timeout" json:"timeout"`
	Dir     string            `yaml:"-" json:"dir"`

	NoInstructions bool `yaml:"no_instructions" json:"no_instructions,omitzero"`
}

// Schema is a JSON Schema, written as YAML and kept as JSON text.
type Schema string

// UnmarshalYAML implements yaml.Unmarshaler.
func (s *Schema) UnmarshalYAML(node *yaml.Node) error {
	var tree map[string]any // a schema has no fixed shape
	if err := node.Decode(&tree); err != nil {
		return err
	}
	text, err := json.Marshal(tree, json.Deterministic(true))
	*s = Schema(text)
	return err
}

func (s Schema) ofObject() bool {
	var root struct {
		Type string `json:"type"`
	}
	return json.Unmarshal([]byte(s), &root) == nil && root.Type == "object"
}

// New returns a Config with nothing but the default name.
func New() *Config { return &Config{Name: "agentlog"} }

// SetModel chooses another model, unless model is empty. On a change of provider it drops the server, the key, and the
// settings that are specific to one provider.
func (e *Endpoint) SetModel(model string) {
	if ofOtherProvider(e.Model, model) {
		*e = Endpoint{Settings: e.providerNeutral()}
	}
	e.Model = cmp.Or(model, e.Model)
}

// ofOtherProvider reports whether two models are of different providers. It is false if either is empty.
func ofOtherProvider(model, than string) bool {
	provider, _, _ := strings.Cut(than, ":")
	return model != "" && than != "" && !strings.HasPrefix(model, provider+":")
}

// ProtectFile keeps the agent's tools from a file, which is given by its absolute path.
func (r *Config) ProtectFile(path string) {
	if !slices.Contains(r.Protect, path) {
		r.Protect = append(r.Protect, path)
	}
}

// Inherit fills in the workspace, the endpoint and the policy from what a session has recorded, where the file does not
// set them.
func (r *Config) Inherit(recorded *Config) {
	r.Workspace = cmp.Or(r.Workspace, recorded.Workspace)
	endpoint := recorded.Endpoint
	endpoint.SetModel(r.Model)
	r.Model, r.EnvBaseURL = endpoint.Model, endpoint.EnvBaseURL
	if r.BaseURL == "" { // A server's own key stays with it. Otherwise that server would be sent the provider's key.
		r.BaseURL, r.KeyEnv = endpoint.BaseURL, cmp.Or(r.KeyEnv, endpoint.KeyEnv)
	}
	r.PolicyFile, r.lastPolicy, r.ForeignPolicy, r.IsTeam = recorded.PolicyFile, recorded.lastPolicy, recorded.ForeignPolicy, recorded.IsTeam
	if r.Policy == "" {
		r.ProtectPolicy(r.PolicyFile)
	}
}
