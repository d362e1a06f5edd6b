package project

import (
	"errors"
	"path/filepath"
)

// ErrHasLog means that a file cannot become a project's log, since that would replace one.
var ErrHasLog = errors.New("the project has a log already")

// ForOldLog returns the project whose log a file can become. That is the current project, unless it has a log. An
// earlier release kept a log in each subfolder that it was run in, and two logs cannot be merged whole, so the file's
// folder then becomes a project of its own.
func ForOldLog(file string) (*Project, error) {
	p, err := Find(".")
	if err != nil {
		return nil, err
	}
	if below, _ := filepath.Rel(p.Root, file); p.HasLog() && filepath.IsLocal(below) {
		p, err = At(filepath.Dir(file))
	}
	if err == nil && p.HasLog() {
		err = ErrHasLog
	}
	return p, err
}
