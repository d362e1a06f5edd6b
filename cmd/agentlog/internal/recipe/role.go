package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Role is an agent that works for the main one: a child, or a member of a team. It inherits what it does not set.
type Role struct {
	Endpoint `yaml:",inline"`
	Prompt   string    `yaml:"prompt" json:"prompt"`
	Tools    *[]string `yaml:"tools" json:"tools"`
	// Policy is the name in the agent file. PolicyFile is where to read that policy again, and Rules is its last text.
	Policy     string `yaml:"policy" json:"-"`
	PolicyFile string `yaml:"-" json:"policy_file"`
	Rules      string `yaml:"-" json:"rules"`
}

// Child is a role that the model can call as a tool.
type Child struct {
	Name        string `yaml:"name" json:"name"`
	Description string `yaml:"description" json:"description"`
	Concurrent  bool   `yaml:"concurrent" json:"concurrent"`
	Role        `yaml:",inline"`
}

// roles yields the roles in use, each with the name that messages give it.
func (r *Recipe) roles(yield func(string, *Role) bool) {
	if t := &r.Team; r.IsTeam {
		_ = yield("planner", &t.Planner) && yield("generator", &t.Generator) && yield("evaluator", &t.Evaluator)
		return
	}
	for i := range r.Agents {
		if !yield("agent "+r.Agents[i].Name, &r.Agents[i].Role) {
			return
		}
	}
}

func (r *Recipe) checkAgents() error {
	if slices.ContainsFunc(r.Agents, func(c Child) bool { return c.Name == "" || c.Description == "" }) {
		return errors.New("each needs a name and a description")
	}
	return nil
}

func (r *Recipe) readPolicies() error {
	for name, role := range r.roles {
		if err := r.readPolicy(role); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// endpointOf returns the role's own endpoint if it names a server or another provider. Otherwise it returns the main
// endpoint, with the role's model, key and settings laid over it.
func (r *Recipe) endpointOf(role *Role) *Endpoint {
	if role.BaseURL != "" || ofOtherProvider(role.Model, r.Model) {
		role.Model = cmp.Or(role.Model, r.Model)
		return &role.Endpoint
	}
	e := r.Endpoint
	e.Model, e.KeyEnv = cmp.Or(role.Model, e.Model), cmp.Or(role.KeyEnv, e.KeyEnv)
	e.IdleTimeout, e.Settings, e.inherited = cmp.Or(role.IdleTimeout, e.IdleTimeout), role.Settings, r.inheritable().recorded()
	return &e
}

// agentOf makes a role's agent, without its name and its tools.
func (b *Built) agentOf(r *Recipe, role *Role) (agent runtime.Agent, err error) {
	agent = runtime.Agent{Prompt: role.Prompt, Reviewer: b.Agent.Reviewer}
	if r.Fallback != nil {
		fallback := *r.Fallback
		fallback.Settings = fallback.inheritable()
		if agent.Fallback, err = fallback.Connect(); err != nil {
			return agent, err
		}
	}
	if agent.Model, err = r.endpointOf(role).Connect(); err == nil && role.Rules != "" {
		agent.Policy, err = policy.Parse([]byte(role.Rules))
	}
	return agent, err
}

func (b *Built) addChildren(r *Recipe) error {
	if r.IsTeam {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(b.Agent.Tools), func(t runtime.Tool) bool { return t.Def().Builtin != "" })
	for i := range r.Agents {
		child := &r.Agents[i]
		agent, err := b.childOf(r, child, own)
		if err != nil {
			return fmt.Errorf("agent %s: %w", child.Name, err)
		}
		var options []runtime.ToolOption
		if child.Concurrent {
			options = append(options, runtime.Concurrent)
		}
		b.Agent.Tools = append(b.Agent.Tools, runtime.Child(child.Name, child.Description, &agent, options...))
	}
	return nil
}

// childOf makes a child's agent. The child gets the given tools, unless it names its own.
func (b *Built) childOf(r *Recipe, child *Child, tools []runtime.Tool) (agent runtime.Agent, err error) {
	if child.Tools != nil {
		if tools, err = selectTools(slices.Concat(b.builtIn, b.mcpTools), child.Tools); err != nil {
			return agent, err
		}
	}
	if len(tools) == 0 {
		r = r.withoutChoice()
	}
	if agent, err = b.agentOf(r, &child.Role); err != nil {
		return agent, err
	}
	agent.Name, agent.Prompt, agent.Tools = child.Name, cmp.Or(agent.Prompt, defaultPrompt), tools
	return agent, checkChoice(agent.Model, tools)
}
