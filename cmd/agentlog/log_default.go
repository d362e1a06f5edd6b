package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/internal/logfile"
)

// defaultLog is the log of the current folder's project. What is wrong with it is reported only when a command comes to
// use it, since many commands need no log.
type defaultLog struct {
	project *project.Project // nil with an error
	err     error
	old     string // a log that an earlier release has left in the project, if there is one
}

func findDefaultLog() *defaultLog {
	p, err := project.Find(".")
	if err != nil {
		return &defaultLog{err: fmt.Errorf("the project's log cannot be found: %w; name one with --log", err)}
	}
	d, paths := &defaultLog{project: p}, p.OldLogPaths(".")
	if i := slices.IndexFunc(paths, func(path string) bool { return logfile.Sniff(headOf(path)) }); i >= 0 {
		d.old = paths[i]
	}
	return d
}

func (d *defaultLog) path() string {
	if d.project == nil {
		return ""
	}
	return d.project.Log
}

// noteSource keeps quiet about an old log that the command line names, as in importing it.
func (d *defaultLog) noteSource(path string) {
	if d != nil && d.old != "" && sameFile(path, d.old) {
		d.old = ""
	}
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return errors.Join(firstErr, secondErr) == nil && os.SameFile(first, second)
}

// usesDefaultLog is false if a flag, the environment or an operand has named another log.
func (a *app) usesDefaultLog() bool { return a.byDefault != nil && a.log == a.byDefault.path() }

// checkLog comes before any use of the log. An old log stops the command only while the project has no other. After
// that, a file that an agent or a checkout puts in the workspace must not stand in the way of pause or kill.
func (a *app) checkLog() error {
	d := a.byDefault
	switch {
	case !a.usesDefaultLog():
		return nil
	case d.old == "":
		return d.err
	case !d.project.HasLog():
		return errors.New(upgradeStep(d.old))
	}
	a.say(upgradeStep(d.old))
	d.old = ""
	return nil
}

// prepareLog is checkLog for a command that may create the log.
func (a *app) prepareLog() error {
	if err := a.checkLog(); err != nil || !a.usesDefaultLog() {
		return err
	}
	return a.byDefault.project.Register(".")
}

func upgradeStep(old string) string {
	const elsewhere = "%s is not used unless --log names it, since the default log is now kept outside the workspace. " +
		"If it is yours, run `%s` to %s. To go on without it, as when it came with a clone, run `%s`"
	if _, err := heirOf(old); errors.Is(err, errHasLog) {
		return fmt.Sprintf(elsewhere, old, view.ImportCommand(old), "copy its sessions", view.MigrateCommand(old, "--leave"))
	}
	return fmt.Sprintf(elsewhere, old, view.MigrateCommand(old), "move it there", view.MigrateCommand(old, "--leave"))
}
