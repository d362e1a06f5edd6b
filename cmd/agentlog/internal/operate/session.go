// Package operate finds one session in the log, and makes a person's request about it. Every command that takes the ID
// of a session in the log goes through it: [Lookup] only reads, and [Steer] makes a request and prints the status that
// results.
package operate

import (
	"context"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/agentfile"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
	"github.com/agentlog/agentlog/runtime"
)

// Session is a session's state, with its place in its tree.
type Session struct {
	State *fold.State
	// Root is the eldest ancestor, or the session itself. The root has recorded the agent's settings.
	Root *fold.State
	// Own is set if this user started Root on this machine, so that its recorded settings can be trusted.
	Own         bool
	Descendants []projector.Summary
}

// maxSuccessors bounds the walk along "superseded" labels, since a person can edit those into a cycle.
const maxSuccessors = 1000

// Find loads the session whose id contains part. If a later import has superseded it, Find loads that one instead.
func Find(ctx context.Context, env *cli.Env, log eventlog.Log, part string) (s Session, err error) {
	id, err := source.Resolve(ctx, log, part)
	if err == nil {
		s, err = Load(ctx, log, id)
	}
	for n := 0; err == nil && n < maxSuccessors && s.State.Mode().Observed(); n++ {
		successor := s.State.Labels()[projector.LabelSuperseded]
		if head, _ := log.Head(ctx, successor); head.Seq == 0 { // There is no successor, or the log lacks it.
			break
		}
		s, err = Load(ctx, log, successor)
	}
	s.Own = err == nil && agentfile.IsOwn(ctx, log, env.Log.Name, s.Root)
	return s, err
}

// Load loads the session with exactly this id. It leaves Own unset.
func Load(ctx context.Context, log eventlog.Log, id string) (s Session, err error) {
	operator, err := runtime.Operate(log)
	if err != nil {
		return s, err
	}
	if s.State, err = fold.Load(ctx, log, id); err != nil {
		return s, err
	}
	if s.Descendants, err = projector.Descendants(ctx, log, id, s.State.Children()); err != nil {
		return s, err
	}
	s.Root = s.State
	if root := operator.Root(ctx, id); root != id {
		if eldest, err := fold.Load(ctx, log, root); err == nil { // A child may have been copied without its root.
			s.Root = eldest
		}
	}
	return s, nil
}

// Lookup is like Find, but opens the log itself and closes it again.
func Lookup(ctx context.Context, env *cli.Env, part string) (Session, error) {
	log, err := env.Log.Attach(ctx)
	if err != nil {
		return Session{}, err
	}
	defer log.Close()
	return Find(ctx, env, log, part)
}

// PausedAsCopy reports whether a session came from elsewhere, and waits for a person to let it go on here.
func PausedAsCopy(s *fold.State) bool {
	return s.Paused() != nil && s.Paused().Control == fold.ControlCopy
}
