package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/postgres"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/source"
)

// app is what the commands share: the outputs, the log, and the choice of sessions.
type app struct {
	stdout, stderr io.Writer
	log, logFlag   string            // as it is used, and as it was given
	urls           map[string]string // of databases, by the names that they are shown under
	opened         closers           // when the command ends
	json           bool
	filter         filterFlags
	endProgress    func()
}

func (a *app) addFlags(root *cobra.Command) {
	root.PersistentFlags().StringVar(&a.logFlag, "log", "", "the `LOG`: a file, or a postgres:// URL (default $AGENTLOG_LOG, else agentlog.db)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document and nothing else")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if cmd.Flags().Changed("log") && a.logFlag == "" { // as from a variable that a script has left unset
			return usageError(cmd, errors.New("--log is empty"))
		}
		err = a.chooseLog()
		for i := 0; err == nil && i < len(args) && takesSources(cmd.Use); i++ {
			args[i], err = a.hide(args[i])
		}
		return err
	}
}

func (a *app) chooseLog() (err error) {
	if a.log, err = a.hide(cmp.Or(a.logFlag, os.Getenv("AGENTLOG_LOG"), "agentlog.db")); a.logFlag != "" {
		a.logFlag = a.log
	}
	return err
}

// sources is the sessions that the paths and the flags choose. doing names the work on the progress bar.
func (a *app) sources(ctx context.Context, paths []string, doing string) (set *source.Set, err error) {
	switch {
	case len(paths) > 0:
		set, err = a.findAll(ctx, paths)
	case a.onDatabase():
		set, err = a.findDatabase(ctx, a.log)
		err = a.explainMissing(err)
	default:
		set, err = source.FindLog(a.log)
		err = a.explainMissing(err)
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
			find = func() (*source.Set, error) { return source.Find(paths[:n]...) }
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

// warnOf reports a log that has opened, but may lack its last commit.
func (a *app) warnOf(log interface{ Warning() error }) {
	if err := log.Warning(); err != nil {
		_ = view.Notes(source.Notes{Warnings: []source.Note{{File: a.log, Err: err}}}, false).Print(a.stderr)
	}
}

// tell reports what went by the way. Where that is all there was, it ends the command: a page of zeros would mislead.
func (a *app) tell(notes source.Notes, sessions int, err error) error {
	if a.endProgress != nil {
		a.endProgress()
	}
	_ = view.Notes(notes, screen.IsTerminal(a.stderr)).Print(a.stderr) // there is nowhere left to report to
	if err == nil && sessions == 0 {
		return unreadable(notes)
	}
	return err
}

func unreadable(notes source.Notes) error {
	if len(notes.Broken) > 0 {
		return exitBadInput
	}
	return nil
}

// output prints the document or the page, as --json has it.
func output[Document any](a *app, document Document, page func() *screen.Page) error {
	if a.json {
		return screen.PrintJSON(a.stdout, document)
	}
	return page().Print(a.stdout)
}

// summaries gives use each session's summary and file, and then tells what went by the way.
func (a *app) summaries(ctx context.Context, set *source.Set, use func(projector.Summary, string) error) (source.Notes, error) {
	sessions := 0
	notes, err := source.Summaries(ctx, set, func(r *source.Recording, sum projector.Summary) error {
		sessions++
		return use(sum, r.Source)
	})
	return notes, a.tell(notes, sessions, err)
}

// isUnreadable reports whether an error is of one session's events, so that the others can still be read.
func isUnreadable(err error) bool {
	return errors.Is(err, eventlog.ErrDamaged) || errors.Is(err, eventlog.ErrTooNew)
}
