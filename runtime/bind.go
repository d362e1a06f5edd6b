package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/driver"
	"github.com/agentlog/agentlog/runtime/internal/effect"
	"github.com/agentlog/agentlog/runtime/internal/subscribe"
	"github.com/agentlog/agentlog/runtime/policy"
)

// This file is where the driver meets an agent's own code. It gives each tool, hook and model its arguments in the
// public types, and hands the driver functions that need none of them.

// Tool implements [driver.Code].
func (a *preparedAgent) Tool(s *fold.State, c *fold.Call) effect.ToolFunc {
	tool := a.tool(c.Tool)
	if tool == nil || tool.child != nil {
		return nil
	}
	call := callOf(s, c)
	return func(ctx context.Context) (eventlog.Content, error) { return tool.run(ctx, call) }
}

// Child implements [driver.Code].
func (a *preparedAgent) Child(s *fold.State, c *fold.Call, p *controls.Policy) (driver.Child, error) {
	tool := a.tool(c.Tool)
	if tool == nil || tool.child == nil {
		return driver.Child{}, effect.ErrToolGone
	}
	child, err := a.prepareChild(tool.child, (*policy.Policy)(p))
	if err != nil {
		return driver.Child{}, err
	}
	call, session := callOf(s, c), c.Child
	brief := func(ctx context.Context) (driver.Brief, error) {
		if wait := a.set.source.BeforeBrief; wait != nil {
			wait(ctx, call.Session, call.ID)
		}
		brief, err := tool.brief(ctx, call)
		if err != nil {
			return driver.Brief{}, err
		}
		return brief.forChild(session, call)
	}
	return driver.Child{Agent: &child.driven, InheritsPolicy: a.set.children[tool.child].Policy == nil, Brief: brief}, nil
}

// forChild is the brief as a child's session records it. The message has the call's id for its key, so it is sent once.
func (b *Brief) forChild(session string, call Call) (driver.Brief, error) {
	state := b.State
	m, err := messageOf(b.Text, Once(call.ID), Goal(state.Goal, state.Criteria...), Constraints(state.Constraints...), Labels(b.Labels))
	if err != nil {
		return driver.Brief{}, fmt.Errorf("the child cannot be given its work: %w", err)
	}
	handed := &eventlog.HandedOver{
		From: cmp.Or(b.From, call.Session), To: session, Call: call.ID, State: state, Checked: b.Checked, Worktree: b.Worktree,
	}
	return driver.Brief{HandedOver: handed, Message: m}, nil
}

// agentThatIsGone is the code with which a session is stopped if its agent cannot be had. A result that the agent's hook
// was yet to see is withheld.
func (source *agentSource) agentThatIsGone() *preparedAgent {
	a := &preparedAgent{set: &agentSet{source: source}}
	a.Hooks.AfterTool = func(context.Context, Call, eventlog.ToolResult) (eventlog.Content, error) {
		return nil, errors.New("the agent whose hook was to see this result is gone")
	}
	return a
}

// Check implements [driver.Code].
func (a *preparedAgent) Check(s *fold.State, point eventlog.Point, callID string) effect.Effect {
	e := a.checkAt(s, point, callID)
	if tell := a.set.source.CheckPanicked; tell != nil {
		e.Panicked = func(why any) { tell(string(point), why) }
	}
	return e
}

func (a *preparedAgent) checkAt(s *fold.State, point eventlog.Point, callID string) effect.Effect {
	switch c := s.Call(callID); point {
	case eventlog.PointReconcile:
		tool, call := a.tool(c.Tool), callOf(s, c)
		return effect.Reconcile(c.ID, tool.def.Timeout.Duration(), func(ctx context.Context) (eventlog.Content, bool, error) {
			return tool.reconcile(ctx, call)
		})
	case eventlog.PointAfterTool:
		call, result := callOf(s, c), eventlog.ToolResult{Call: c.ID, Outcome: c.Outcome, Content: c.Result}
		return effect.Review(result, func(ctx context.Context, result eventlog.ToolResult) (eventlog.Content, error) {
			return a.Hooks.AfterTool(ctx, call, result)
		})
	case eventlog.PointRecall:
		query := Query{Text: s.LastUserMessage(), Limit: s.Check(point, nil).Limit, Session: s.Session(), Labels: maps.Clone(s.Labels())}
		return effect.Recall(func(ctx context.Context) (string, error) { return recall(ctx, a.Memory, query) })
	default:
		return effect.Check(point, callID, a.hookAt(s, point, c))
	}
}

// hookAt binds the code at a point that only allows or refuses.
func (a *preparedAgent) hookAt(s *fold.State, point eventlog.Point, c *fold.Call) func(context.Context) error {
	switch point {
	case eventlog.PointBeforeModel:
		return bind(a.Hooks.BeforeModel, (*projector.State)(s).Request())
	case eventlog.PointBeforeCommit:
		request, replied := (*projector.State)(s).Request(), s.Reply()
		reply := Reply{Content: replied.Content, Finish: replied.Finish, Usage: replied.Usage, Passes: replied.Passes}
		return func(ctx context.Context) error { return a.Hooks.BeforeCommit(ctx, request, reply) }
	case eventlog.PointValidate:
		return bind(a.tool(c.Tool).validate, callOf(s, c))
	case eventlog.PointBeforeTool:
		return bind(a.Hooks.BeforeTool, callOf(s, c))
	case eventlog.PointTaskEnd:
		return bind(a.Hooks.TaskEnd, taskOf(s))
	case eventlog.PointGoal:
		return bind(a.CheckGoal, taskOf(s))
	default:
		return bind(a.CheckWorld, taskOf(s))
	}
}

func bind[T any](check func(context.Context, T) error, subject T) func(context.Context) error {
	return func(ctx context.Context) error { return check(ctx, subject) }
}

func callOf(s *fold.State, c *fold.Call) Call {
	return Call{
		Session: s.Session(), ID: c.ID, Key: c.Key, Tool: c.Tool, Args: c.Args, Labels: maps.Clone(s.Labels()),
		Approved: c.Approved || len(c.Cleared) > 0,
	}
}

func taskOf(s *fold.State) Task {
	task := Task{Session: s.Session(), Checkpoint: (*projector.State)(s).Checkpoint(), Labels: maps.Clone(s.Labels())}
	if reply := s.Reply(); reply != nil {
		task.Text = reply.Content.Text()
	}
	if ending := s.EndingCall(); ending != nil {
		task.Value = ending.Args
	}
	return task
}

// boundModel is a [Model] as an [effect.Model].
type boundModel struct{ Model }

func bindModel(model Model) effect.Model {
	if model == nil {
		return nil
	}
	return boundModel{model}
}

func (m boundModel) MaxOutput() int { return allowance.MaximumOf(m.Model) }

func (m boundModel) Reply(ctx context.Context, request Request, emit func(subscribe.Delta)) (eventlog.ModelReplied, error) {
	r, err := m.Model.Reply(ctx, request, func(delta Delta) { emit(subscribe.Delta(delta)) })
	if classed, ok := errors.AsType[*ModelError](err); ok {
		whole := effect.ModelError(*classed)
		whole.Err = err // with any text that wraps the classed error
		err = &whole
	}
	return eventlog.ModelReplied{
		Content: r.Content, Finish: r.Finish, Usage: r.Usage, Passes: r.Passes,
		Window: r.Window, MaxOutput: r.MaxOutput, FilesLeftOut: r.FilesLeftOut, ThinkingOff: r.ThinkingOff,
	}, err
}
