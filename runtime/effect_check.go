package runtime

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

const (
	hookTimeout  = 30 * time.Second
	checkTimeout = 30 * time.Minute
)

// isHook is true of the points whose code runs within a commit. That of the others is an effect, as a tool is.
func isHook(point eventlog.Point) bool {
	return point != eventlog.PointGoal && point != eventlog.PointResume && point != eventlog.PointReconcile
}

func (d *driver) checkEffect(point eventlog.Point, callID string) effect {
	e := effect{timeout: checkTimeout, broke: func(why error) eventlog.Input { return checked(point, callID, why) }}
	if isHook(point) {
		e.timeout = hookTimeout
	}
	switch c := d.state.Call(callID); point {
	case eventlog.PointReconcile:
		tool := d.agent.tool(c.Tool)
		e.timeout, e.run = tool.def.Timeout.Duration(), reconciler(tool, d.callOf(c))
	case eventlog.PointAfterTool:
		e.run = reviewer(&d.agent.Hooks, d.callOf(c), eventlog.ToolResult{Call: c.ID, Outcome: c.Outcome, Content: c.Result})
	case eventlog.PointRecall:
		s := d.state
		e.run = recaller(d.agent.Memory, Query{Text: s.LastUserMessage(), Limit: s.Check(point, nil).Limit, Session: d.session, Labels: maps.Clone(s.Labels())})
	default:
		ask := d.question(point, c)
		e.run = func(ctx context.Context) eventlog.Input { return checked(point, callID, ask(ctx)) }
	}
	return e
}

// question binds the agent's code at a point to what it is asked about. The state is read only now.
func (d *driver) question(point eventlog.Point, c *fold.Call) func(context.Context) error {
	s, agent := d.state, &d.agent
	switch point {
	case eventlog.PointBeforeModel:
		return bind(agent.Hooks.BeforeModel, (*projector.State)(s).Request())
	case eventlog.PointBeforeCommit:
		request, reply := (*projector.State)(s).Request(), Reply{Content: s.Reply().Content, Finish: s.Reply().Finish, Usage: s.Reply().Usage, Passes: s.Reply().Passes}
		return func(ctx context.Context) error { return agent.Hooks.BeforeCommit(ctx, request, reply) }
	case eventlog.PointValidate:
		return bind(agent.tool(c.Tool).validate, d.callOf(c))
	case eventlog.PointBeforeTool:
		return bind(agent.Hooks.BeforeTool, d.callOf(c))
	case eventlog.PointTaskEnd:
		return bind(agent.Hooks.TaskEnd, taskOf(s))
	case eventlog.PointGoal:
		return bind(agent.CheckGoal, taskOf(s))
	default:
		return bind(agent.CheckWorld, taskOf(s))
	}
}

func bind[T any](check func(context.Context, T) error, subject T) func(context.Context) error {
	return func(ctx context.Context) error { return check(ctx, subject) }
}

func taskOf(s *fold.State) Task {
	task := Task{Session: s.Session(), Checkpoint: (*projector.State)(s).Checkpoint(), Labels: maps.Clone(s.Labels())}
	if reply := s.Reply(); reply != nil {
		task.Text = reply.Content.Text()
	}
	if ending := s.Ending(); ending != nil {
		task.Value = ending.Args
	}
	return task
}

// checked turns what a check returned into its recorded answer. No error lets anything through.
func checked(point eventlog.Point, call string, err error) *eventlog.Checked {
	answer := &eventlog.Checked{Point: point, Call: call, Verdict: eventlog.VerdictAllow}
	if err == nil {
		return answer
	}
	answer.Verdict, answer.Message = eventlog.VerdictDeny, reasonText(err)
	if special, ok := errors.AsType[verdictError](err); ok {
		answer.Verdict = special.verdict
	}
	switch point {
	case eventlog.PointAfterTool:
		answer.Replaces, answer.Content = true, resultLost(answer.Message)
	case eventlog.PointReconcile:
		answer.Verdict, answer.Outcome = "", eventlog.OutcomeUnknown
	default:
	}
	return answer
}

func reviewer(hooks *Hooks, call Call, result eventlog.ToolResult) func(context.Context) eventlog.Input {
	return func(ctx context.Context) eventlog.Input {
		given := result
		given.Content = append(eventlog.Content(nil), result.Content...) // so that editing a text in place is noticed
		shown, err := hooks.AfterTool(ctx, call, given)
		answer := checked(eventlog.PointAfterTool, call.ID, err)
		if err == nil && !reflect.DeepEqual(shown, result.Content) {
			answer.Replaces, answer.Content = true, storable(shown)
		}
		return answer
	}
}

func reconciler(tool *Tool, call Call) func(context.Context) eventlog.Input {
	return func(ctx context.Context) eventlog.Input {
		switch result, happened, err := tool.reconcile(ctx, call); {
		case err != nil:
			return checked(eventlog.PointReconcile, call.ID, err)
		case happened:
			return &eventlog.Checked{Point: eventlog.PointReconcile, Call: call.ID, Outcome: eventlog.OutcomeOK, Message: storable(result).Text()}
		default:
			return &eventlog.Checked{Point: eventlog.PointReconcile, Call: call.ID, Outcome: eventlog.OutcomeNotRun}
		}
	}
}
