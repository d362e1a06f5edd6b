package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/schema"
	"github.com/agentlog/agentlog/runtime/policy"
)

// Brief is the work that a call hands to a child. It is recorded there as an [eventlog.HandedOver].
type Brief struct {
	// Text is the message that the child's model gets.
	Text string
	// State is what is passed on. A new child takes its goal, criteria and constraints from it, as with [Goal].
	State eventlog.Handoff
	// From is the session whose work is passed on, if that is not the parent. Checked is what was checked again.
	From    string
	Checked []eventlog.Recheck
	// Worktree is the absolute path of a copy of the child's working folder, if its tools work in one.
	// A policy's relative paths then match the files of that copy too.
	Worktree string
	// Labels are added to those that a new child inherits.
	Labels map[string]string
}

// Child makes a tool of an agent. Each call starts a session of that agent's in a clean context, and returns its answer,
// or the arguments with which it [Submits] a result. The agent may be the one that has the tool. It is read by [Open].
//
// A child works only while its call is open, and the runtime of its parent drives it. Each of its calls must pass
// the rules, the scope and the budgets of every ancestor, and their BeforeTool and AfterTool hooks, as well as its own.
// If it has no Policy, it follows its parent's. It is paused and cancelled with its parent, and what it needs a
// person for is among its parent's [Result.Pending].
//
// Starting a child needs no approval unless a rule says so. It has no [Timeout] but its budgets.
// With [Concurrent], the children of one reply work at once, each with an equal share of what is left of the budgets.
func Child(name, description string, agent *Agent, options ...ToolOption) Tool {
	type task struct {
		Task     string   `json:"task" jsonschema:"What to do, with all that it takes to know. The agent sees nothing of this conversation"`
		Criteria []string `json:"criteria,omitempty" jsonschema:"How to tell that it is done"`
	}
	return ChildFunc(name, description, agent, func(_ context.Context, _ Call, t task) (Brief, error) {
		return Brief{Text: t.Task, State: eventlog.Handoff{Criteria: t.Criteria}}, nil
	}, options...)
}

// ChildFunc is [Child] with arguments of the caller's own, as for [Func]. brief turns them into the child's work.
// It must be safe to repeat, and its error goes to the model.
func ChildFunc[Args any](name, description string, agent *Agent, brief func(context.Context, Call, Args) (Brief, error), options ...ToolOption) Tool {
	tool := Tool{def: eventlog.ToolDef{Name: name, Description: description, Effect: eventlog.EffectWrite}, child: agent}
	tool.def.Schema, tool.err = schema.For[Args]()
	for _, option := range options {
		option.declare(&tool)
	}
	switch def := &tool.def; {
	case agent == nil || brief == nil:
		tool.err = errors.New("its agent or its function is nil")
	case def.Timeout != 0 || def.Reconciles || def.Effect != eventlog.EffectWrite:
		tool.err = errors.New("a child takes no Timeout, Reconcile or effect: its budgets bound it, and its own log says what it has done")
	case def.Threads && def.Concurrent:
		tool.err = errors.New("a Thread cannot be Concurrent")
	}
	tool.brief = func(ctx context.Context, call Call) (Brief, error) {
		args, err := parseArgs[Args](call)
		if err != nil {
			return Brief{}, err
		}
		return brief(ctx, call, args)
	}
	return tool
}

// Thread has the calls of a [ChildFunc] with the same value in this argument go on with one child, in its context.
func Thread(argument string) ToolOption {
	return toolOption(func(t *Tool) { t.def.Threads, t.def.Resource = true, argument })
}

// message is a brief as the child is sent it, once for its call.
func (b *Brief) message(call string) (*message, error) {
	state := &b.State
	m, err := messageOf(b.Text, []SendOption{Once(call), Goal(state.Goal, state.Criteria...), Constraints(state.Constraints...), Labels(b.Labels)})
	if err != nil {
		return nil, fmt.Errorf("the child cannot be given its work: %w", err)
	}
	return m, nil
}

// role is an agent as a runtime drives it.
type role struct {
	agent    Agent
	setup    eventlog.Setup // the agent's, as it is recorded
	breakers *breakers
	// recordedPolicy is the agent's policy with its secrets masked.
	recordedPolicy string
}

// cast holds a copy of each agent that a tool leads to, however far down.
type cast map[*Agent]*role

// add also gives the tools of an agent, which must be a copy, the names of their agents.
func (c cast) add(agent *Agent) {
	agent.Tools = slices.Clone(agent.Tools)
	for i := range agent.Tools {
		tool := &agent.Tools[i]
		if tool.child == nil {
			continue
		}
		if c[tool.child] == nil {
			c[tool.child] = &role{agent: *tool.child, breakers: new(breakers)}
			c.add(&c[tool.child].agent)
		}
		tool.def.Child = tool.child.Name
	}
}

func (c cast) secrets() (keys []string) {
	for _, r := range c {
		keys = append(keys, r.agent.secrets()...)
	}
	return keys
}

// roleUnder is a child's agent with what it inherits from a parent that has this agent and this policy.
func (rt *Runtime) roleUnder(parent *Agent, rules *policy.Policy, child *Agent) (*role, error) {
	r := *rt.cast[child]
	if r.agent.Policy == nil {
		r.agent.Policy = rules
	}
	r.agent.Hooks = r.agent.Hooks.under(&parent.Hooks)
	if err := eventlog.CheckSessionID(eventlog.ChildID("", r.agent.Name, "")); err != nil {
		return nil, fmt.Errorf("agent %q: the name of a child begins its sessions' ids: %w", r.agent.Name, err)
	}
	return &r, rt.prepare(&r)
}
