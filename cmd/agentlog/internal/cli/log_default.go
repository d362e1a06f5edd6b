package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/project"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
)

// defaultLog is the log of the project that the current folder is in. Many commands need no log, so a problem with it
// is reported only when a command uses it.
type defaultLog struct {
	project *project.Project // nil if err is set
	err     error
	old     string // the path of a log that an earlier release kept inside the project, if any
}

func findDefaultLog() *defaultLog {
	p, err := project.Find(".")
	if err != nil {
		return &defaultLog{err: fmt.Errorf("the project's log cannot be found: %w; name one with --log", err)}
	}
	d, paths := &defaultLog{project: p}, p.OldLogPaths(".")
	if i := slices.IndexFunc(paths, IsLogFile); i >= 0 {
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

// noteSource turns off the notice about an old log if an operand names that log, as when the user imports it.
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

// isDefault is false if a flag, the environment or an operand has named another log.
func (l *Log) isDefault() bool { return l.byDefault != nil && l.Name == l.byDefault.path() }

// Project returns the project whose default log this is, or nil if the log was named.
func (l *Log) Project() *project.Project {
	if !l.isDefault() {
		return nil
	}
	return l.byDefault.project
}

// Check reports why the default log cannot be used. Call it before using Name directly; Open and Attach call it
// themselves.
//
// An old log in the workspace is an error only while the project has no other. After that it is a warning, because a
// file that an agent or a checkout puts in the workspace must not block pause or kill.
func (l *Log) Check() error {
	d := l.byDefault
	switch {
	case !l.isDefault():
		return nil
	case d.old == "":
		return d.err
	case !d.project.HasLog():
		return errors.New(migrationAdvice(d.old))
	}
	l.out.Warn(migrationAdvice(d.old))
	d.old = ""
	return nil
}

// prepare is Check for a command that may create the log. It also makes the folder for a default log.
func (l *Log) prepare() error {
	if err := l.Check(); err != nil || !l.isDefault() {
		return err
	}
	return l.byDefault.project.Register(".")
}

// migrationAdvice says what the user can do about an old log in the workspace.
func migrationAdvice(old string) string {
	const elsewhere = "%s is not used unless --log names it, since the default log is now kept outside the workspace. " +
		"If it is yours, run `%s` to %s. To go on without it, as when it came with a clone, run `%s`"
	file := []string{old}
	leave := view.CommandLine("migrate", file, "--leave")
	if _, err := project.ForOldLog(old); errors.Is(err, project.ErrHasLog) {
		return fmt.Sprintf(elsewhere, old, view.CommandLine("import", file), "copy its sessions", leave)
	}
	return fmt.Sprintf(elsewhere, old, view.CommandLine("migrate", file), "move it there", leave)
}
