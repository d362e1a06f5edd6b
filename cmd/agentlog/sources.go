package main

import (
	"context"
	"errors"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/internal/totals"
	"github.com/agentlog/agentlog/replay/source"
)

// sources is the sessions that the paths and the flags choose. doing names the work on the progress bar.
func (a *app) sources(ctx context.Context, paths []string, doing string) (set *source.Set, err error) {
	switch {
	case len(paths) > 0:
		paceCollector()
		set, err = a.findAll(ctx, paths)
	case a.onDatabase():
		set, err = a.findDatabase(ctx, a.log)
		err = a.explainMissing(err)
	default:
		if err = a.checkLog(); err == nil {
			set, err = source.FindLog(a.log)
			err = a.explainMissing(err)
		}
	}
	if err != nil {
		return nil, err
	}
	set.Progress, a.endProgress = screen.Progress(a.stderr, doing)
	set.Filter, err = a.filter.parse()
	return set, err
}

// findAll keeps files and databases in their order.
func (a *app) findAll(ctx context.Context, paths []string) (*source.Set, error) {
	all := new(source.Set)
	for len(paths) > 0 {
		find, n := func() (*source.Set, error) { return a.findDatabase(ctx, paths[0]) }, 1
		if !postgres.IsURL(paths[0]) {
			if n = slices.IndexFunc(paths, postgres.IsURL); n < 0 {
				n = len(paths)
			}
			find = func() (*source.Set, error) { return source.Find(ctx, paths[:n]...) }
		}
		set, err := find()
		if err != nil {
			return nil, err
		}
		all.Add(set)
		paths = paths[n:]
	}
	return all, nil
}

func (a *app) findDatabase(ctx context.Context, name string) (*source.Set, error) {
	log, err := a.openDatabase(ctx, name, postgres.Existing())
	if err != nil {
		return nil, err
	}
	a.opened.add(log.Close)
	return source.FromLog(log, name), nil
}

// settled returns each session once, as [source.Settled] does, and then tells what went by the way.
func (a *app) settled(ctx context.Context, set *source.Set, enough int) ([]*tally.Session, source.Notes, error) {
	sessions, notes, err := totals.Settled(ctx, set, enough)
	return slices.DeleteFunc(sessions, (*tally.Session).Redundant), notes, a.tell(notes, len(sessions), err)
}

// isUnreadable reports whether an error is of one session's events, so that the others can still be read.
func isUnreadable(err error) bool {
	return errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooNew)
}
