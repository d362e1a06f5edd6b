package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/crashpoint"
	"github.com/agentlog/agentlog/runtime/internal/effect"
)

// CrashPoint marks a place between two steps of a tool, at which packages replaytest and proptest crash the process.
// Outside those tests it only looks a value up in ctx. Call it with the tool's context, on the tool's own goroutine.
func CrashPoint(ctx context.Context, name string) { crashpoint.Pass(ctx, name) }

// Around returns the tool with wrap around each of its calls, for what must be done just before and after one.
// run is the tool itself. It has no effect on a [Child].
func (t Tool) Around(wrap func(ctx context.Context, call Call, run func(context.Context) (eventlog.Content, error)) (eventlog.Content, error)) Tool {
	inner := t.run
	t.run = func(ctx context.Context, call Call) (eventlog.Content, error) {
		return wrap(ctx, call, func(ctx context.Context) (eventlog.Content, error) { return inner(ctx, call) })
	}
	return t
}

// Delegate returns a tool with this one's definition, whose calls are validated, run and reconciled by the tool that
// pick returns. It is for tools that belong to something which each session has for itself, such as a folder.
// pick must return a tool that is declared as this one is. It has no effect on a [Child].
func (t Tool) Delegate(pick func(context.Context, Call) (Tool, error)) Tool {
	t.run = func(ctx context.Context, call Call) (eventlog.Content, error) {
		other, err := pick(ctx, call)
		if err != nil {
			return nil, effect.NotEntered(err)
		}
		return other.run(ctx, call)
	}
	if t.validate != nil {
		t.validate = func(ctx context.Context, call Call) error {
			other, err := pick(ctx, call)
			if err != nil {
				return err
			}
			return other.validate(ctx, call)
		}
	}
	if t.reconcile != nil {
		t.reconcile = func(ctx context.Context, call Call) (eventlog.Content, bool, error) {
			other, err := pick(ctx, call)
			if err != nil {
				return nil, false, err
			}
			return other.reconcile(ctx, call)
		}
	}
	return t
}
