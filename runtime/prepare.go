package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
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
	var secrets []string
	for _, a := range set.all() {
		secrets = append(secrets, a.secrets()...)
	}
	return secrets
}

func (set *agentSet) all() []*Agent {
	return slices.AppendSeq([]*Agent{set.root}, maps.Values(set.children))
}

func (set *agentSet) hasSecrets() bool {
	return slices.ContainsFunc(set.all(), func(a *Agent) bool { return strings.Join(a.Secrets, "") != "" })
}

func (set *agentSet) hasMemory() bool {
	return slices.ContainsFunc(set.all(), func(a *Agent) bool {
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
	if edit := set.source.EditAgent; edit != nil {
		_, isProgram := a.Model.(*program)
		edit(&a.Agent, isProgram)
	}
	if err := a.check(); err != nil {
		return nil, eventlog.Invalid(err)
	}
	setup := a.setup()
	setup.HasSecrets = set.hasSecrets()
	changed, err := commit.AsStored(set.masker, &eventlog.AgentChanged{Setup: setup})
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

// agentSource is where a runtime gets the agent of each session, with what all of those agents share.
type agentSource struct {
	settings
	names   []string
	resolve func(context.Context, Session) (*preparedAgent, error)
	varies  bool // the agents come from a Resolver

	log      eventlog.Log // for the tool read_output; nil if nothing is driven
	masker   *secret.Masker
	breakers *effect.Breakers
	servers  effect.Servers
}

// openAgents checks agents and options. log is nil if no session is to be driven.
func openAgents(agents Agents, log eventlog.Log, options []Option) (*agentSource, error) {
	if agents == nil {
		return nil, eventlog.Invalid(errors.New("a runtime needs an Agent or a Resolver"))
	}
	source, err := agents.open(log, options)
	if err == nil {
		source.names = agents.names()
	}
	return source, err
}

// newAgentSource takes its system limits from p, unless an option gives others.
func newAgentSource(log eventlog.Log, options []Option, p *policy.Policy) (*agentSource, error) {
	s, err := settingsOf(options)
	s.Limits = cmp.Or(s.Limits, (*controls.Policy)(p))
	return &agentSource{settings: s, log: log, masker: secret.New(s.Secrets), breakers: effect.NewBreakers()}, err
}

func (a Agent) names() []string { return []string{a.Name} }

// open prepares the agent once, for all sessions.
func (a Agent) open(log eventlog.Log, options []Option) (*agentSource, error) {
	set := copyAgents(a)
	source, err := newAgentSource(log, append(slices.Clip(options), WithSecrets(set.secrets()...)), a.Policy)
	if err != nil {
		return nil, err
	}
	set.source, set.masker = source, source.masker
	root, err := set.prepareRoot(source.Limits)
	source.resolve = func(context.Context, Session) (*preparedAgent, error) { return root, nil }
	return source, err
}

func sessionOf(id, agent string, labels map[string]string) Session {
	return Session{ID: id, Agent: agent, Tenant: labels[projector.LabelTenant], Labels: labels}
}

// driven implements [driver.Agents.Resolve].
func (s *agentSource) driven(ctx context.Context, id, name string, labels map[string]string) (*driver.Agent, error) {
	session := sessionOf(id, name, labels)
	prepared, err := s.resolve(ctx, session)
	if err != nil {
		return nil, err
	}
	agent := prepared.driven
	agent.Masker = prepared.set.masker.For(session.Tenant)
	return &agent, nil
}
