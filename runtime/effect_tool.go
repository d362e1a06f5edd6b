package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/procmark"
)

// toolRun is one start of a call.
type toolRun struct {
	tool *Tool // nil if the agent no longer has it
	call Call
	// isRead means that no failure leaves a doubt. ranBefore means that an earlier start may have taken effect.
	isRead, ranBefore bool
}

func (d *driver) callOf(c *fold.Call) Call {
	return Call{
		Session: d.session, ID: c.ID, Key: c.Key, Tool: c.Tool, Args: c.Args, Labels: maps.Clone(d.state.Labels()),
		Approved: c.Approved || len(c.Cleared) > 0,
	}
}

func (d *driver) toolEffect(c *fold.Call) effect {
	r := toolRun{tool: d.agent.tool(c.Tool), call: d.callOf(c), isRead: c.Effect == eventlog.EffectRead, ranBefore: c.Starts > 1}
	e := effect{run: r.run, broke: r.broke, counts: conclusive, late: func(answer eventlog.Input) { d.rt.noteLate(d.session, answer) }}
	if c.Deadline != 0 { // the recorded one, since that is what a later reconcile goes by
		e.timeout = max(d.until(c.Deadline), time.Nanosecond)
	}
	return e
}

// conclusive is false of an error after a cancel, which may be only the cancel's echo.
func conclusive(answer eventlog.Input) bool {
	outcome := answer.(*eventlog.ToolReturned).Outcome
	return outcome == eventlog.OutcomeOK || outcome == eventlog.OutcomeNotRun
}

func (r *toolRun) run(ctx context.Context) eventlog.Input {
	content, err := r.enter(ctx)
	_, skipped := errors.AsType[notEntered](err)
	switch {
	case err == nil:
		return r.returned(eventlog.OutcomeOK, content)
	case skipped && !r.ranBefore:
		return r.returned(eventlog.OutcomeNotRun, eventlog.Text(decide.NotRunMessage(err.Error())))
	case skipped:
		return r.doubt("It was interrupted, and could not be run again: " + err.Error() + ".")
	case ctx.Err() != nil:
		return r.doubt("It timed out: " + reasonText(err))
	case errors.Is(err, ErrInDoubt):
		return r.doubt(reasonText(err))
	case r.ranBefore && !r.isRead: // the error says nothing of the earlier start
		return r.doubt("It was interrupted, and failed when it was run again: " + reasonText(err))
	}
	return r.returned(eventlog.OutcomeError, eventlog.Text(fmt.Sprint(err)))
}

func (r *toolRun) enter(ctx context.Context) (eventlog.Content, error) {
	switch {
	case ctx.Err() != nil:
		return nil, notEntered{errors.New("it was stopped before it began")}
	case r.tool == nil || r.tool.child != nil:
		return nil, notEntered{errors.New("the agent no longer has this tool")}
	}
	return r.tool.run(procmark.WithCall(ctx, r.call.Key), r.call)
}

// broke closes a call that panicked, which is surely over. One that hangs may yet take effect.
func (r *toolRun) broke(why error) eventlog.Input {
	switch {
	case errors.Is(why, errHung):
		hung := r.doubt("It timed out, and did not return.")
		hung.Hung = hung.InDoubt
		return hung
	case r.isRead:
		return r.returned(eventlog.OutcomeError, eventlog.Text(why.Error()))
	}
	return r.returned(eventlog.OutcomeUnknown, eventlog.Text(why.Error()+"\n"+decide.EffectUnknown))
}

func (r *toolRun) doubt(why string) *eventlog.ToolReturned {
	if r.isRead {
		return r.returned(eventlog.OutcomeError, eventlog.Text(why))
	}
	returned := r.returned(eventlog.OutcomeUnknown, eventlog.Text(why))
	returned.InDoubt = true
	return returned
}

func (r *toolRun) returned(outcome eventlog.Outcome, content eventlog.Content) *eventlog.ToolReturned {
	return &eventlog.ToolReturned{Call: r.call.ID, Outcome: outcome, Content: storable(content)}
}

func storable(result eventlog.Content) eventlog.Content {
	if err := checkContent(result); err != nil {
		return resultLost("it is " + err.Error())
	}
	return result
}

// noteLate keeps a result that no driver can record, for whoever must resolve its call.
func (rt *Runtime) noteLate(session string, answer eventlog.Input) {
	r, ok := answer.(*eventlog.ToolReturned)
	if !ok {
		return
	}
	note := &eventlog.Noted{About: fmt.Sprintf("call %s returned late, with the outcome %s", r.Call, r.Outcome), Content: r.Content}
	if err := rt.appendInputs(rt.storage, session, always(eventlog.Event{Body: note})); err != nil {
		rt.logger.Error("agentlog: a late result cannot be stored", "session", session, "call", r.Call, "outcome", r.Outcome, "error", err)
	}
}
