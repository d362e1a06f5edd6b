package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/recipe"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/web"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/control"
)

// served is the log that serve shows, and what it holds open for that.
type served struct {
	web.Config
	api     control.Config
	isCopy  bool // of transcripts, so that a change to it would be lost
	closers []func() error
}

func (s *served) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// openServed masks madeToken too, as it does one from the environment.
func (a *app) openServed(ctx context.Context, paths []string, f *serveFlags, madeToken *string, logger *slog.Logger) (s *served, err error) {
	if len(paths) == 1 && eventlog.Sniff(headOf(paths[0])) {
		a.log, a.logFlag, paths = paths[0], paths[0], nil
	}
	options := []runtime.Option{runtime.WithSecrets(recipe.EnvironmentKeys()...), runtime.WithLogger(logger)}
	if madeToken != nil {
		options = append(options, runtime.WithSecrets(*madeToken))
	}
	s = &served{Config: web.Config{Name: a.log, LogFlag: a.logFlag}}
	switch {
	case f.drives():
		err = a.serveAgent(ctx, s, f, options)
	case len(paths) > 0:
		err = a.serveCopy(ctx, s, paths)
	default:
		err = a.serveLog(s, options)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// serveLog keeps no other process from driving the log.
func (a *app) serveLog(s *served, options []runtime.Option) error {
	log, err := a.attach()
	if err != nil {
		return err
	}
	s.Log, s.closers = log, append(s.closers, log.Close)
	s.api.Operator, err = runtime.Operate(log, options...)
	return err
}

// serveCopy reads sources into a log of its own, which only this user can open.
func (a *app) serveCopy(ctx context.Context, s *served, paths []string) error {
	set, err := a.sources(paths, "reading")
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "agentlog-serve")
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() error { return os.RemoveAll(dir) })
	log, err := eventlog.Open(filepath.Join(dir, "copy.db"))
	if err != nil {
		return err
	}
	s.Log, s.Name, s.isCopy, s.closers = log, strings.Join(paths, ", "), true, append(s.closers, log.Close)
	done, notes, err := importAll(ctx, set, func() (eventlog.Log, error) { return log, nil })
	if s.Notes, err = notes, a.tell(notes, len(done.Sessions), err); err == nil && len(done.Sessions) == 0 {
		err = errors.New("found no session to show")
	}
	return err
}

// serveAgent drives only the sessions that this user has started here, since a log may come from anyone.
func (a *app) serveAgent(ctx context.Context, s *served, f *serveFlags, options []runtime.Option) error {
	r, err := f.over(recipe.New())
	if err != nil {
		return err
	}
	r.Served = true
	built, err := r.Build(ctx, a.log)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, built.Close)
	if built.Agent.Recipe, err = r.Record(recipe.AnySession); err != nil && !f.adopt {
		return fmt.Errorf("the agent's settings cannot be signed, so its sessions could not be told from others'; --adopt does without: %w", err)
	}
	log, err := eventlog.Open(a.log)
	if err != nil {
		return err
	}
	a.warnOf(log)
	s.Log, s.Agent, s.closers = log, built.Agent.Name, append(s.closers, log.Close)
	s.Drives = func(of *projector.State) bool { return of.Start().Agent == r.Name && (f.adopt || r.Continues(of)) }
	if !f.adopt {
		options = append(options, runtime.Only(r.Continues))
		a.warnOfStrangers(ctx, log, r)
	}
	if err := built.Bind(log); err != nil {
		return err
	}
	if s.api.Runtime, err = runtime.Open(ctx, log, built.Agent, append(options, runtime.WithSecrets(built.Secrets...))...); err == nil {
		s.closers = append(s.closers, s.api.Runtime.Close)
	}
	return err
}

// warnOfStrangers counts the agent's unfinished sessions that will not be driven. What cannot be read, the runtime reports.
func (a *app) warnOfStrangers(ctx context.Context, log eventlog.Log, r *recipe.Recipe) {
	strangers := 0
	for stream, err := range log.Sessions(ctx) {
		if err != nil {
			continue
		}
		sum, err := projector.Summarize(ctx, log, stream)
		if err != nil || sum.Agent != r.Name || sum.StopReason != "" || sum.Parent != "" || sum.Format != "" {
			continue
		}
		if s, err := projector.Load(ctx, log, stream.Session); err == nil && !r.Continues(s) {
			strangers++
		}
	}
	if strangers > 0 {
		a.say("Not driving " + screen.Count(strangers, "unfinished session") + " of that name from another workspace, log or account, or with other settings. --adopt would, under their own policies.")
	}
}
