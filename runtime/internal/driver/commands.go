package driver

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

// withCommandMarks returns a context under which the processes that tools start are marked as this log's own. The log
// refuses to be changed by a marked process.
func withCommandMarks(ctx context.Context, log eventlog.Log) context.Context {
	if leases := lease.Of(log); leases != nil {
		return procmark.WithLog(ctx, realpath.Of(leases.LogPath()))
	}
	if name := procmark.NameOf(log); name != "" {
		return procmark.WithLog(ctx, name)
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
