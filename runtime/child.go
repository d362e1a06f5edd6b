package runtime

import (
	"context"
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/schema"
)

// Brief is the work that a call hands to a child. It is recorded there as an [eventlog.HandedOver].
type Brief struct {
	// Text is the message that the child's model gets.
	Text string
	// State is what is passed on. A new child takes its goal, criteria and constraints from it, as with [Goal].
	State eventlog.Handoff
	// From is the session whose work is passed on, if that is not the parent.
	// Checked lists the facts of State that were checked again before the handover.
	From    string
	Checked []eventlog.Recheck
	// Worktree is the absolute path of a copy of the child's working folder, if its tools work in one.
	// A policy's relative paths then match the files of that copy too.
	Worktree string
	// Labels are added to those that a new child inherits.
	Labels map[string]string
}

// Child makes a tool of an agent. Each call starts a session of that agent with a clean context, and returns the
// child's answer, or the arguments with which it [Submits] a result. The agent may be the one that has the tool. [Open]
// copies it.
//
// A child works only while its call is open, and the runtime of its parent drives it. Each of its calls must pass the
// rules, the scope and the budgets of every ancestor, and their BeforeTool and AfterTool hooks, as well as its own. If
// it has no Policy, it follows its parent's. It is paused and cancelled with its parent, and whatever it needs a person
// for is among its parent's [Result.Pending].
//
// Starting a child needs no approval unless a rule says so. A child has no [Timeout], since its budgets bound it. With
// [Concurrent], the children of one reply work at once, each with an equal share of what is left of the budgets.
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
func ChildFunc[Args any](
	name, description string, agent *Agent, brief func(context.Context, Call, Args) (Brief, error), options ...ToolOption,
) Tool {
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

// Thread has the calls of a [ChildFunc] that have the same value in this argument continue one child, which keeps its
// context.
func Thread(argument string) ToolOption {
	return toolOption(func(t *Tool) { t.def.Threads, t.def.Resource = true, argument })
}
