package launch

import (
	"context"
	"errors"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/storage/lease"
)

// MarkForeign marks the root sessions that isForeign picks as copies, with all their descendants. That pauses them and
// withdraws their approvals. Someone else's log need not say that it is a copy, so a command does this before it drives
// them.
//
// A child is found through its own first event, since a forged parent need not list it. A child whose parent is missing
// is marked too.
func MarkForeign(ctx context.Context, log eventlog.Log, isForeign func(session string, start *eventlog.Started) (bool, error)) error {
	var marked []string
	children, exists := map[string][]string{}, map[string]bool{}
	for stream, err := range log.Sessions(ctx) {
		var start *eventlog.Started
		if err == nil && !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			start, err = startOf(ctx, log, stream.Session)
		}
		var foreign bool
		switch exists[stream.Session] = true; {
		case start == nil || fold.ModeOf(start).Observed():
		case start.Parent != "":
			children[start.Parent] = append(children[start.Parent], stream.Session)
		default:
			foreign, err = isForeign(stream.Session, start)
		}
		// No runtime can load those.
		if err != nil && !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, eventlog.ErrPruned) {
			return err
		}
		if foreign {
			marked = append(marked, stream.Session)
		}
	}
	for parent, orphans := range children {
		if !exists[parent] {
			marked = append(marked, orphans...)
		}
	}
	for i := 0; i < len(marked); i++ { // Each session has one parent, so none comes twice.
		if err := eventlog.MarkCopy(ctx, log, marked[i], "It was started by someone else, or in another log."); err != nil {
			return err
		}
		marked = append(marked, children[marked[i]]...)
	}
	return nil
}

// startOf returns a session's first event, or nil for a stream that is not a session.
func startOf(ctx context.Context, log eventlog.Log, session string) (*eventlog.Started, error) {
	for e, err := range eventlog.Events(log.Read(ctx, session, 0)) {
		start, _ := e.Body.(*eventlog.Started)
		return start, err
	}
	return nil, nil
}

// markBeforeAdopting marks the agent's sessions that come from elsewhere. It does so only the first time that the agent
// meets this file or database. Later sessions were either started there or imported, so a container that loses its
// signing key still keeps its own sessions. A session that another process is driving in this file is no copy.
func markBeforeAdopting(ctx context.Context, env *cli.Env, log eventlog.Log, r *agentfile.Config) error {
	leases := lease.Of(log)
	return copymark.VetOnce(ctx, log, r.Name, func() error {
		return MarkForeign(ctx, log, func(session string, start *eventlog.Started) (bool, error) {
			if start.Agent != r.Name || leases != nil && leases.Elsewhere(session) {
				return false, nil
			}
			s, err := fold.Load(ctx, log, session)
			return err == nil && agentfile.IsForeign(ctx, log, env.Log.Name, s), err
		})
	})
}
