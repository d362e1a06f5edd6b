package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/driver"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/secret"
	"github.com/agentlog/agentlog/runtime/policy"
)

// agentSet is a runtime's copy of an agent, and of each child agent that the tools lead to, however far down.
type agentSet struct {
	root     *Agent
	children map[*Agent]*Agent // by the pointer that was given to Child
	source   *agentSource
	tenant   string // empty unless the agent was resolved for one
	masker   *secret.Masker
}

func copyAgents(agent Agent) *agentSet {
	set := &agentSet{root: &agent, children: map[*Agent]*Agent{}}
	set.addChildren(set.root)
	return set
}

// addChildren copies the children of an agent, which must itself be a copy, and names each in its tool's definition.
func (set *agentSet) addChildren(agent *Agent) {
	agent.Tools = slices.Clone(agent.Tools)
	for i := range agent.Tools {
		tool := &agent.Tools[i]
		if tool.child == nil {
			continue
		}
		if set.children[tool.child] == nil {
			set.children[tool.child] = new(*tool.child)
			set.addChildren(set.children[tool.child])
		}
		tool.def.Child = tool.child.Name
	}
}

func (set *agentSet) secrets() []string {
	secrets := set.root.secrets()
	for _, child := range set.children {
		secrets = append(secrets, child.secrets()...)
	}
	return secrets
}

func (set *agentSet) hasMemory() bool {
	return slices.ContainsFunc(slices.AppendSeq([]*Agent{set.root}, maps.Values(set.children)), func(a *Agent) bool {
		return a.Memory != nil || slices.ContainsFunc(a.Tools, func(t Tool) bool { return t.usesMemory })
	})
}

// preparedAgent is an agent that is ready to drive: it has its built-in tools and what it inherits, and has been checked.
// It is the [driver.Code] of its own driven form.
type preparedAgent struct {
	Agent
	set    *agentSet
	driven driver.Agent
}

// prepareRoot prepares the agent itself, and checks every child too, so that a bad one is reported at once.
// limits is the policy that says whether the agent gets read_output.
func (set *agentSet) prepareRoot(limits *controls.Policy) (*preparedAgent, error) {
	root, err := set.prepare(*set.root, limits)
	if err != nil {
		return nil, err
	}
	for child := range set.children {
		if _, err := root.prepareChild(child, root.Policy); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// prepareChild prepares a child of this agent's. The child inherits the hooks around tools, and the policy if it has
// none.
func (a *preparedAgent) prepareChild(child *Agent, inherited *policy.Policy) (*preparedAgent, error) {
	agent := *a.set.children[child]
	agent.Policy, agent.Hooks = cmp.Or(agent.Policy, inherited), agent.Hooks.withParent(&a.Hooks)
	if err := eventlog.CheckSessionID(idgen.Child("", agent.Name, "")); err != nil {
		return nil, fmt.Errorf("agent %q: the name of a child begins its sessions' ids: %w", agent.Name, err)
	}
	return a.set.prepare(agent, (*controls.Policy)(agent.Policy))
}

func (set *agentSet) prepare(agent Agent, limits *controls.Policy) (*preparedAgent, error) {
	a := &preparedAgent{Agent: agent, set: set}
	a.addBuiltins(set.source.log, limits)
	if err := a.check(); err != nil {
		return nil, eventlog.Invalid(err)
	}
	changed, err := commit.AsStored(set.masker, &eventlog.AgentChanged{Setup: a.setup()})
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", a.Name, err)
	}
	amended, err := commit.AsStored(set.masker, &eventlog.Amended{Policy: a.Policy.String()})
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", a.Name, err)
	}
	nameIsMasked := func(def eventlog.ToolDef) bool { return a.tool(def.Name) == nil }
	if set.masker.Text(a.Name) != a.Name || slices.ContainsFunc(changed.Tools, nameIsMasked) {
		return nil, eventlog.Invalid(errors.New("the name of the agent or of one of its tools holds a secret"))
	}
	a.driven = driver.Agent{
		Name: a.Name, Setup: changed.Setup, Policy: (*controls.Policy)(a.Policy), RecordedPolicy: amended.Policy, Code: a,
		Models: effect.Models{
			Main: bindModel(a.Model), Fallback: bindModel(a.Fallback), Reviewer: bindModel(a.Reviewer),
			Breakers: set.source.breakers, Servers: &set.source.servers, Owner: effect.Owner{Agent: a.Name, Tenant: set.tenant},
		},
	}
	return a, nil
}
