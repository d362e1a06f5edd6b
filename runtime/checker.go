package runtime

import (
	"context"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
)

// Checker asks an agent's hooks and checks about a session that nothing drives, as a [Runtime] would ask them.
// It has no log, and calls no model. Package replaytest is built on it.
type Checker struct {
	rt      *Runtime
	role    *role
	started *fold.State // a session that the agent has just started
}

// NewChecker refuses the agents that [Open] does. Of the options, only [WithSecrets] matters.
func NewChecker(agent Agent, options ...Option) (*Checker, error) {
	rt, err := newRuntime(nil, agent, options)
	if err != nil {
		return nil, err
	}
	return newChecker(rt, rt.role)
}

func newChecker(rt *Runtime, r *role) (*Checker, error) {
	start := &eventlog.Started{Agent: r.agent.Name, Setup: r.setup, Policy: rt.masker.Text(r.agent.Policy.String())}
	c := &Checker{rt, r, fold.New("")}
	return c, c.started.Apply(eventlog.Event{Head: eventlog.Head{Seq: 1}, Body: start})
}

// Child is the checker of the agent's child that has this name, with what that inherits.
func (c *Checker) Child(name string) (*Checker, error) {
	for _, tool := range c.role.agent.Tools {
		if tool.child != nil && tool.child.Name == name {
			r, err := c.rt.roleUnder(&c.role.agent, c.role.agent.Policy, tool.child)
			if err != nil {
				return nil, err
			}
			return newChecker(c.rt, r)
		}
	}
	return nil, eventlog.Invalid(fmt.Errorf("agent %s has no child named %s", c.role.agent.Name, name))
}

// Started is what a new session would record of the agent. Read it, and change nothing.
func (c *Checker) Started() *eventlog.Started { return c.started.Started() }

// Code binds the code that the state's last event asks for to what it would be given, or is nil if the agent has none.
// That event is an [eventlog.CheckAsked], or the [eventlog.CallStarted] of a [ProgressTool]. Running the code gives the input that would be recorded.
func (c *Checker) Code(s *fold.State, asked eventlog.Decision) func(context.Context) (eventlog.Input, error) {
	e, has := c.effectOf(&driver{rt: c.rt, role: c.role, session: s.Session(), state: s}, asked)
	if !has {
		return nil
	}
	return func(ctx context.Context) (eventlog.Input, error) {
		answer := e.answer(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		_, recorded, err := c.rt.masker.Seal("", eventlog.Head{}, eventlog.Event{Body: answer})
		answer, _ = recorded.Body.(eventlog.Input)
		return answer, err
	}
}

func (c *Checker) effectOf(d *driver, asked eventlog.Decision) (e effect, has bool) {
	switch asked := asked.(type) {
	case *eventlog.CheckAsked:
		if decide.HasCheck(c.started, asked.Point, d.state.Call(asked.Call)) {
			return d.checkEffect(asked.Point, asked.Call), true
		}
	case *eventlog.CallStarted:
		if call := d.state.Call(asked.Call); call != nil {
			if tool := c.role.agent.tool(call.Tool); tool != nil && tool.def.Builtin == eventlog.BuiltinProgress {
				e = d.toolEffect(call)
				e.timeout, e.late = tool.def.Timeout.Duration(), nil // the recorded deadline is long past
				return e, true
			}
		}
	}
	return effect{}, false
}
