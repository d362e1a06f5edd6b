package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

// served is the log that serve shows, and what it holds open for that.
type served struct {
	web.Config
	api    control.Config
	isCopy bool // of transcripts, so that a change to it would be lost
	open   closers
}

// openServed masks madeToken too, as it does one from the environment.
func (a *app) openServed(ctx context.Context, paths []string, f *serveFlags, madeToken *string) (s *served, err error) {
	if len(paths) == 1 && (postgres.IsURL(paths[0]) || logfile.Sniff(headOf(paths[0]))) {
		a.log, a.logFlag, paths = paths[0], paths[0], nil
	}
	secrets := append(recipe.EnvironmentKeys(), a.logSecrets()...)
	if madeToken != nil {
		secrets = append(secrets, *madeToken)
	}
	s = &served{Config: web.Config{Name: a.log, LogFlag: a.logFlag}}
	switch {
	case f.namesAgent():
		err = a.serveAgent(ctx, s, f, runtime.WithSecrets(secrets...))
	case len(paths) > 0:
		err = a.serveCopy(ctx, s, paths)
	default:
		err = a.serveLog(ctx, s, runtime.WithSecrets(secrets...))
	}
	if err != nil {
		return nil, errors.Join(err, s.open.close())
	}
	return s, nil
}

// serveLog keeps no other process from driving the log.
func (a *app) serveLog(ctx context.Context, s *served, secrets runtime.Option) error {
	log, err := a.attach(ctx)
	if err != nil {
		return err
	}
	s.open.add(log.Close)
	s.Log = log
	s.api.Operator, err = runtime.Operate(log, secrets)
	return err
}

// serveCopy reads sources into a log of its own, which only this user can open.
func (a *app) serveCopy(ctx context.Context, s *served, paths []string) error {
	set, err := a.sources(ctx, paths, "reading")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "agentlog-serve")
	if err != nil {
		return err
	}
	s.open.add(func() error { return os.RemoveAll(dir) })
	log, err := eventlog.Open(filepath.Join(dir, "copy.db"))
	if err != nil {
		return err
	}
	s.open.add(log.Close)
	s.Log, s.Name, s.isCopy = log, strings.Join(paths, ", "), true
	done, notes, err := importAll(ctx, set, func() (eventlog.Log, error) { return log, nil })
	for _, note := range notes.Broken {
		s.api.Unreadable = append(s.api.Unreadable, note)
	}
	if s.Notes, err = notes, a.tell(notes, len(done.Sessions), err); err == nil && len(done.Sessions) == 0 {
		err = errors.New("found no session to show")
	}
	return err
}

func (a *app) serveAgent(ctx context.Context, s *served, f *serveFlags, secrets runtime.Option) error {
	h, err := a.host(ctx, &f.hostFlags, &s.open, secrets)
	if err == nil {
		s.Log, s.Agent, s.Drives, s.api.Runtime = h.log, h.agent, h.drives, h.Runtime
	}
	return err
}
