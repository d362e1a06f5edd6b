package runtime

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/secret"
)

// Package runtimeext says what these functions do, and why they are set here.
func init() {
	runtimeext.Names = func(agents any) []string { return agents.(Agents).names() }
	runtimeext.NewCheckers = func(agents any, secrets []string) (runtimeext.Checkers, error) {
		return newCheckers(agents.(Agents), secrets)
	}
	runtimeext.Drive = func(ctx context.Context, rt any, session string) (projector.Summary, error) {
		return rt.(*Runtime).pool.Drive(ctx, session)
	}
	runtimeext.Masks = func(secrets ...string) any {
		return toolOption(func(t *Tool) { t.secrets = append(t.secrets, secrets...) })
	}
}

// checker implements [runtimeext.Checker].
type checker struct {
	agent   *preparedAgent
	started *fold.State // a session that the agent has just started
}

func newCheckers(agents Agents, secrets []string) (runtimeext.Checkers, error) {
	source, err := openAgents(agents, nil, []Option{WithSecrets(secrets...)})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, session, name string, labels map[string]string) (runtimeext.Checker, error) {
		agent, err := source.resolve(ctx, sessionOf(session, name, labels))
		if err != nil {
			return nil, err
		}
		return checkerOf(agent)
	}, nil
}

func checkerOf(agent *preparedAgent) (runtimeext.Checker, error) {
	start := agent.driven.Started()
	start.Policy = agent.set.masker.Text(start.Policy)
	c := &checker{agent, fold.New("")}
	return c, c.started.Apply(eventlog.Event{Head: eventlog.Head{Seq: 1}, Body: start})
}

func (c *checker) Started() *eventlog.Started { return c.started.Started() }

func (c *checker) Model() any { return c.agent.Model }

func (c *checker) Masked(content eventlog.Content) (eventlog.Content, error) {
	stored, err := commit.AsStored(c.agent.set.masker, &eventlog.ModelReplied{Content: content})
	if err != nil {
		return nil, err
	}
	return stored.Content, nil
}

func (c *checker) Child(name string) (runtimeext.Checker, error) {
	for _, tool := range c.agent.Tools {
		if tool.child != nil && tool.child.Name == name {
			child, err := c.agent.prepareChild(tool.child, c.agent.Policy)
			if err != nil {
				return nil, err
			}
			return checkerOf(child)
		}
	}
	return nil, eventlog.Invalid(fmt.Errorf("agent %s has no child named %s", c.agent.Name, name))
}

func (c *checker) Code(s *fold.State, asked eventlog.Decision) func(context.Context) (eventlog.Input, error) {
	e, has := c.effectOf(s, asked)
	if !has {
		return nil
	}
	return func(ctx context.Context) (eventlog.Input, error) {
		answer := e.Run(secret.WithMasker(ctx, c.agent.set.masker))
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return commit.AsStored(c.agent.set.masker, answer)
	}
}

func (c *checker) effectOf(s *fold.State, asked eventlog.Decision) (e effect.Effect, has bool) {
	switch asked := asked.(type) {
	case *eventlog.CheckAsked:
		if decide.HasCheck(c.started, asked.Point, s.Call(asked.Call)) {
			return c.agent.Check(s, asked.Point, asked.Call), true
		}
	case *eventlog.CallStarted:
		if call := s.Call(asked.Call); call != nil {
			if tool := c.agent.tool(call.Tool); tool != nil && tool.def.Builtin == eventlog.BuiltinProgress {
				e = effect.Tool(call, c.agent.Tool(s, call))
				e.Timeout = tool.def.Timeout.Duration() // the recorded deadline is long past
				return e, true
			}
		}
	}
	return effect.Effect{}, false
}
