package runtime

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/driver"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/secret"
	"github.com/agentlog/agentlog/runtime/policy"
)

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

// maskerOf implements [operator.Recorder.MaskerOf].
func (s *agentSource) maskerOf(ctx context.Context, id, name string, labels map[string]string) *secret.Masker {
	if !slices.Contains(s.names, name) {
		return nil
	}
	agent, err := s.driven(ctx, id, name, labels)
	if err != nil {
		return nil
	}
	return agent.Masker
}
