package replaytest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// currentAgents are the agents under test, as they are today.
type currentAgents struct {
	settings
	names    []string
	checkers runtimeext.Checkers
	// byLabels is set for a resolver, whose agents may differ with a session's labels.
	byLabels bool
}

func newCurrentAgents(agents runtime.Agents, options []Option) (a *currentAgents, err error) {
	a = &currentAgents{settings: settings{asks: maps.Clone(askedByDefault)}}
	for _, option := range options {
		option(&a.settings)
	}
	for point := range a.asks {
		if _, known := askedByDefault[point]; !known {
			return nil, fmt.Errorf("there is no point %q, only %q", point, slices.Sorted(maps.Keys(askedByDefault)))
		}
	}
	agents = withModels(agents)
	_, a.byLabels = agents.(runtime.Resolver)
	if a.checkers, err = runtimeext.NewCheckers(agents, a.secrets); err != nil {
		return nil, err
	}
	a.names = runtimeext.Names(agents)
	return a, nil
}

// withModels gives a scripted model to each agent that has none.
func withModels(agents runtime.Agents) runtime.Agents {
	switch a := agents.(type) {
	case *runtime.Agent:
		return withModels(*a)
	case *runtime.Resolver:
		return withModels(*a)
	case runtime.Agent:
		return withModel(a)
	case runtime.Resolver:
		if resolve := a.Resolve; resolve != nil {
			a.Resolve = func(ctx context.Context, session runtime.Session) (runtime.Agent, error) {
				agent, err := resolve(ctx, session)
				return withModel(agent), err
			}
		}
		return a
	}
	return agents
}

// noModel stands in for a model that an agent under test does not have.
type noModel struct{ runtimetest.ModelFunc }

func withModel(agent runtime.Agent) runtime.Agent {
	if agent.Model == nil {
		agent.Model = noModel{runtimetest.Script()}
	}
	return agent
}

// currentAgent is the agent that one recorded session would have today. It may be a descendant of one under test.
type currentAgent struct {
	*currentAgents
	runtimeext.Checker
	// ancestors are the agents above a child, its parent's first.
	ancestors []runtimeext.Checker
	// labels are those that the agent was resolved for. They are nil for a child, whose agent does not follow its labels.
	labels map[string]string
	// release is the part of the recording that this agent is held to.
	release *release
}

// hasScriptedModel reports whether the model is only there for the test, and so says nothing of the real one.
func (a *currentAgent) hasScriptedModel() bool {
	return a.Started().Model == runtimetest.Script().Name()
}

// agentOf returns the agent that a recorded session would have today, at its start or at its last deploy. The error is
// an [otherAgent] if the session belongs to none under test.
func (all *currentAgents) agentOf(ctx context.Context, s *fold.State, last *release) (a *currentAgent, err error) {
	a, start, bounds := &currentAgent{currentAgents: all, release: last}, s.Started(), s.Bounds()
	if len(bounds) == 0 || !slices.Contains(all.names, bounds[len(bounds)-1].Agent) { // a child's agent may be tested by itself
		if !slices.Contains(all.names, start.Agent) {
			return nil, otherAgent(start.Agent)
		}
		return a, a.resolve(ctx, s.Session(), start.Agent, last.labels)
	}
	root := bounds[len(bounds)-1]
	a.Checker, err = all.checkers(ctx, root.Session, root.Agent, root.Labels)
	for i := len(bounds) - 2; i >= -1 && err == nil; i-- {
		name := start.Agent
		if i >= 0 {
			name = bounds[i].Agent
		}
		a.ancestors = slices.Insert(a.ancestors, 0, a.Checker)
		a.Checker, err = a.Child(name)
	}
	return a, err
}

func (a *currentAgent) resolve(ctx context.Context, session, name string, labels map[string]string) (err error) {
	a.labels = map[string]string{}
	maps.Copy(a.labels, labels)
	if a.Checker, err = a.checkers(ctx, session, name, a.labels); err != nil {
		return unresolved{err}
	}
	return nil
}

// followLabels resolves the agent again if the session's labels have changed. Call it only where the runtime had an
// agent at work, since labels that a session had only while at rest may have none. Nor need those that it had
// before its last deploy.
func (a *currentAgent) followLabels(ctx context.Context, s *fold.State) (changed bool, err error) {
	if a.labels == nil || s.Head().Seq < a.release.deployed || maps.Equal(a.labels, s.Labels()) {
		return false, nil
	}
	return true, a.resolve(ctx, s.Session(), s.Started().Agent, s.Labels())
}

// unresolved is the error for a session whose labels get no agent today.
type unresolved struct{ error }
