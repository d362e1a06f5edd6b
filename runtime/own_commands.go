package runtime

import (
	"context"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/realpath"
)

// markingCommands returns a context under which the processes that tools start are marked as the log's own, so that the
// log refuses to be changed by them.
func markingCommands(ctx context.Context, log eventlog.Log) context.Context {
	switch named := log.(type) {
	case interface{ Path() string }:
		return procmark.WithLog(ctx, realpath.Of(named.Path()))
	case interface{ ID() string }:
		return procmark.WithLog(ctx, named.ID())
	}
	return ctx
}

// hostOf says where an agent's commands run, and is empty for an agent that has no shell.
func hostOf(setup *eventlog.Setup) string {
	if setup.Sandbox() == "" {
		return ""
	}
	return procmark.Host()
}

// checkEnded refuses to take a call for one that did not happen while it still may. A command outlives a runtime that is
// killed, until it returns or its time is up.
func (o *Operator) checkEnded(c *fold.Call) error {
	if pid := procmark.Running(c.Key); pid != 0 {
		return fmt.Errorf("call %s: %w, as process %d, so it may yet take effect. Wait for it or end it, and then look again",
			c.ID, ErrStillRunning, pid)
	}
	if left := c.Deadline.Sub(eventlog.At(o.now())).Duration(); c.Host != "" && c.Host != procmark.Host() && left > 0 {
		return fmt.Errorf("call %s: %w for all that can be seen from here, since it was started on another machine. Answer there, or in %v, when its time is up",
			c.ID, ErrStillRunning, left.Round(time.Second))
	}
	return nil
}
