package main

import (
	"context"
	"errors"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/fold"
)

// Someone else's log need not say that it is a copy, so the command line marks the sessions in it that it is about to drive.

// markStrangers marks as copies the sessions that isStranger picks among those with no parent, with all their descendants.
// A child is found by its own first event, since a forged parent need not list it. One whose parent is missing is marked too.
func markStrangers(ctx context.Context, log eventlog.Log, isStranger func(session string, start *eventlog.Started) (bool, error)) error {
	var marked []string
	children, exists := map[string][]string{}, map[string]bool{}
	for stream, err := range log.Sessions(ctx) {
		var start *eventlog.Started
		if err == nil && !strings.HasPrefix(stream.Session, eventlog.SystemPrefix) {
			start, err = startOf(ctx, log, stream.Session)
		}
		var stranger bool
		switch exists[stream.Session] = true; {
		case start == nil || start.Origin != nil:
		case start.Parent != "":
			children[start.Parent] = append(children[start.Parent], stream.Session)
		default:
			stranger, err = isStranger(stream.Session, start)
		}
		if err != nil && !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, eventlog.ErrPruned) { // no runtime can load those
			return err
		}
		if stranger {
			marked = append(marked, stream.Session)
		}
	}
	for parent, orphans := range children {
		if !exists[parent] {
			marked = append(marked, orphans...)
		}
	}
	for i := 0; i < len(marked); i++ { // each session has one parent, so none comes twice
		if err := eventlog.MarkCopy(ctx, log, marked[i], "It was started by someone else, or in another log."); err != nil {
			return err
		}
		marked = append(marked, children[marked[i]]...)
	}
	return nil
}

// startOf is nil for a stream that does not begin as a session does.
func startOf(ctx context.Context, log eventlog.Log, session string) (*eventlog.Started, error) {
	for e, err := range eventlog.Events(log.Read(ctx, session, 0)) {
		start, _ := e.Body.(*eventlog.Started)
		return start, err
	}
	return nil, nil
}

// vetForAdoption marks the agent's sessions that come from elsewhere. It does so only when it first meets this very file or
// database. Later sessions were either started in it or imported, so a container that loses its signing key keeps its own.
func (a *app) vetForAdoption(ctx context.Context, log eventlog.Log, r *recipe.Recipe) error {
	return copymark.VetOnce(ctx, log, r.Name, func() error {
		return markStrangers(ctx, log, func(session string, start *eventlog.Started) (bool, error) {
			if start.Agent != r.Name {
				return false, nil
			}
			s, err := fold.Load(ctx, log, session)
			return err == nil && recipe.Foreign(ctx, log, a.log, s), err
		})
	})
}

// warnOfCopy tells whoever resumes a copy what that may repeat.
func (a *app) warnOfCopy(s *fold.State) {
	if pausedAsCopy(s) {
		a.say(fold.CopiedSession + " Its approvals are withdrawn, and each write that was open in it needs a new one.")
	}
}

// pausedAsCopy reports whether a session waits for a person to say that it may go on here.
func pausedAsCopy(s *fold.State) bool {
	return s.Paused() != nil && s.Paused().Control == fold.ControlCopy
}
