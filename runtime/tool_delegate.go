package runtime

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
)

// Delegate returns a tool with this one's definition, whose calls are validated, run and reconciled by the tool that
// pick returns. It is for tools that belong to something which each session has for itself, such as a folder.
// pick must return a tool that is declared as this one is. It has no effect on a [Child].
func (t Tool) Delegate(pick func(context.Context, Call) (Tool, error)) Tool {
	t.run = func(ctx context.Context, call Call) (eventlog.Content, error) {
		other, err := pick(ctx, call)
		if err != nil {
			return nil, notEntered{err}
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
