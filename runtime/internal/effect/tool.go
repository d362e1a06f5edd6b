package effect

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/procmark"
)

// ErrInDoubt is wrapped by a tool that cannot tell whether its call took effect.
var ErrInDoubt = errors.New("it is not known whether the call took effect")

// ToolFunc is a tool's function, bound to the call that it serves.
type ToolFunc func(context.Context) (eventlog.Content, error)

// NotEntered marks the error of a [ToolFunc] that failed before it reached the tool's own code, and so had no effect.
func NotEntered(err error) error { return notEntered{err} }

type notEntered struct{ error }

// ErrToolGone is why a recorded call cannot run after its agent has changed.
var ErrToolGone = errors.New("the agent no longer has this tool")

// Tool is the effect of a call that has just started. Its answer is an [eventlog.ToolReturned] or an
// [eventlog.CallSuspended]. run is nil if the agent no longer has the tool. The caller sets the timeout.
func Tool(call *fold.Call, run ToolFunc) Effect {
	r := &toolRun{tool: run, id: call.ID, key: call.Key, isRead: call.Effect == eventlog.EffectRead, ranBefore: call.Starts > 1}
	return Effect{run: r.run, aborted: r.aborted, conclusive: conclusive}
}

// toolRun is one start of a call.
type toolRun struct {
	tool      ToolFunc
	id, key   string
	isRead    bool // so no failure leaves the call in doubt
	ranBefore bool // so an earlier start may have taken effect
}

// conclusive is false for a failure, since the cancellation itself may have caused that.
func conclusive(answer eventlog.Input) bool {
	returned, ok := answer.(*eventlog.ToolReturned)
	return !ok || returned.Outcome == eventlog.OutcomeOK || returned.Outcome == eventlog.OutcomeNotRun
}

func (r *toolRun) run(ctx context.Context) eventlog.Input {
	content, err := r.enter(ctx)
	_, skipped := errors.AsType[notEntered](err)
	switch suspended := suspensionOf(r.id, err); {
	case err == nil:
		return r.returned(eventlog.OutcomeOK, content)
	case skipped && !r.ranBefore:
		return r.returned(eventlog.OutcomeNotRun, eventlog.Text(decide.NotRunMessage(err.Error())))
	case skipped:
		return r.doubt("It was interrupted, and could not be run again: " + err.Error() + ".")
	case suspended != nil:
		return suspended
	case ctx.Err() != nil:
		return r.doubt("It timed out: " + ErrorText(err))
	case errors.Is(err, ErrInDoubt):
		return r.doubt(ErrorText(err))
	case r.ranBefore && !r.isRead: // the error says nothing of the earlier start
		return r.doubt("It was interrupted, and failed when it was run again: " + ErrorText(err))
	}
	return r.returned(eventlog.OutcomeError, eventlog.Text(fmt.Sprint(err)))
}

func (r *toolRun) enter(ctx context.Context) (eventlog.Content, error) {
	switch {
	case ctx.Err() != nil:
		return nil, notEntered{errors.New("it was stopped before it began")}
	case r.tool == nil:
		return nil, notEntered{ErrToolGone}
	}
	return r.tool(procmark.WithCall(ctx, r.key))
}

// aborted closes a call that panicked, since that is surely over. A call that hangs may yet take effect, so it is in
// doubt.
func (r *toolRun) aborted(why error) eventlog.Input {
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

// doubt is the answer for a call that may or may not have taken effect. For a read that is just an error.
func (r *toolRun) doubt(why string) *eventlog.ToolReturned {
	if r.isRead {
		return r.returned(eventlog.OutcomeError, eventlog.Text(why))
	}
	returned := r.returned(eventlog.OutcomeUnknown, eventlog.Text(why))
	returned.InDoubt = true
	return returned
}

func (r *toolRun) returned(outcome eventlog.Outcome, content eventlog.Content) *eventlog.ToolReturned {
	return &eventlog.ToolReturned{Call: r.id, Outcome: outcome, Content: Storable(content)}
}
