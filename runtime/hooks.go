package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/internal/effect"
)

// Hooks are an agent's own code at five points of a turn. Any of them may be nil.
//
// A hook returns nil to let the session pass. Any other error refuses, and its text is the reason; so does a
// panic, or taking more than 30 seconds. The verdict is recorded, so a replay does not need the hook.
//
// Hooks run before the commit that they are part of, and add none. So they should be quick, and must be safe to
// repeat: after a crash, or when someone else appends first, they are asked again. They must not change what they
// are given, nor steer or label their own session.
type Hooks struct {
	// BeforeModel sees each request, also for a summary or a review. A refusal ends the session, which can be resumed.
	BeforeModel func(context.Context, Request) error
	// BeforeCommit sees each candidate reply. One that it refuses stays out of the history, and the model
	// is asked again with the reason, up to [Agent.Revisions] times.
	BeforeCommit func(context.Context, Request, Reply) error
	// BeforeTool sees each call that the policy lets run, just before it starts. It may also return [Hold].
	BeforeTool func(context.Context, Call) error
	// AfterTool returns what the model is shown of a result. A refusal shows it only the reason. The log keeps the original.
	AfterTool func(context.Context, Call, eventlog.ToolResult) (eventlog.Content, error)
	// TaskEnd sees a task that the model has finished. A refusal sends it back, up to [Agent.Revisions] times.
	TaskEnd func(context.Context, Task) error
}

// Task is what a session is for, and what the model has made of it so far.
type Task struct {
	Session string
	// Checkpoint has the goal, its criteria, the progress, and what the model has said to check again on resuming.
	projector.Checkpoint
	Labels map[string]string
	// Text is that of the latest reply, and Value the arguments of its call to a tool that [Submits] or [Stops].
	Text, Value string
}

// Hold is what [Hooks.BeforeTool] or a tool's validator returns to have a person approve the call, unless one already
// has. From any other hook it is a refusal.
func Hold(why string) error { return effect.VerdictError{Verdict: eventlog.VerdictAsk, Why: why} }

// Halt is what a hook or a check returns to end the session for good, with the reason [eventlog.StopSafety].
func Halt(why string) error { return effect.VerdictError{Verdict: eventlog.VerdictStop, Why: why} }

// withParent returns a child's hooks with its parent's BeforeTool and AfterTool run first, since those are part of what
// the parent may do and see.
func (h Hooks) withParent(parent *Hooks) Hooks {
	if own, theirs := h.BeforeTool, parent.BeforeTool; theirs != nil {
		h.BeforeTool = func(ctx context.Context, call Call) error {
			err := theirs(ctx, call)
			if own == nil {
				return err
			}
			return effect.Stricter(err, own(ctx, call))
		}
	}
	if own, theirs := h.AfterTool, parent.AfterTool; theirs != nil {
		h.AfterTool = func(ctx context.Context, call Call, result eventlog.ToolResult) (shown eventlog.Content, err error) {
			if result.Content, err = theirs(ctx, call, result); err != nil || own == nil {
				return result.Content, err
			}
			return own(ctx, call, result)
		}
	}
	return h
}
