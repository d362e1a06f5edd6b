// Package workspace gives an agent tools for one folder: read_file, list_files, search, write_file, edit_file and shell.
//
// It is no sandbox. The file tools stay inside the folder, but shell runs any command with all the rights of this
// process: it can read and change whatever the user can, protected files included, and reach the network.
// Hold shell for approval in the policy, leave it out, or run the agent in a container.
package workspace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

const (
	// maxOutput bounds what one call shows the model.
	maxOutput = 64 << 10
	// maxFileSize bounds the files that are held in memory whole, to be edited or searched.
	maxFileSize = 32 << 20
)

// Workspace is a folder that an agent works in. It is safe for concurrent use, by any number of sessions.
type Workspace struct {
	settings
	root    *os.Root
	dir     string
	realDir string // dir with its links followed

	writing sync.Mutex // so that one session's edit does not undo another's
}

// Option configures a [Workspace].
type Option func(*settings)

type settings struct {
	protected    []string
	secrets      []string
	shellTimeout time.Duration
}

// Protect makes the file tools refuse these files and folders, under any name that leads to them, and leave them out of
// listings and searches. They need not exist yet. A relative path starts at the current folder, not at the workspace.
// It does not restrain shell. [Open] refuses a path that covers the whole workspace.
func Protect(paths ...string) Option {
	return func(s *settings) { s.protected = append(s.protected, paths...) }
}

// Secrets keeps any environment variable that holds one of these values from commands, and keeps output from being
// cut in the middle of one. It masks nothing: that is the runtime's job.
func Secrets(values ...string) Option {
	return func(s *settings) { s.secrets = append(s.secrets, values...) }
}

// ShellTimeout sets how long a command may run. The default is two minutes.
func ShellTimeout(d time.Duration) Option {
	return func(s *settings) { s.shellTimeout = d }
}

// Open returns the workspace in dir, which must exist. The caller closes it, after the runtime that uses its tools.
func Open(dir string, options ...Option) (*Workspace, error) {
	w := &Workspace{settings: settings{shellTimeout: 2 * time.Minute}}
	for _, option := range options {
		option(&w.settings)
	}
	if err := w.open(dir); err != nil {
		return nil, fmt.Errorf("workspace %q: %w", dir, err)
	}
	return w, nil
}

func (w *Workspace) open(dir string) (err error) {
	if dir == "" {
		return eventlog.Invalid(errors.New("no folder is named"))
	}
	if w.shellTimeout <= 0 {
		return eventlog.Invalid(fmt.Errorf("the shell's timeout is %v, and must be above zero", w.shellTimeout))
	}
	w.protected, err = absolute(w.protected)
	if err != nil {
		return err
	}
	w.dir, err = filepath.Abs(dir)
	if err != nil {
		return err
	}
	w.realDir, err = filepath.EvalSymlinks(w.dir)
	if err != nil {
		return cause(err)
	}
	if info, err := os.Stat(w.realDir); err == nil && !info.IsDir() { // opening a FIFO would hang
		return eventlog.Invalid(errors.New("it is not a folder"))
	}
	if i := slices.IndexFunc(w.protected, func(path string) bool { return holds(path, w.realDir) }); i >= 0 {
		return eventlog.Invalid(fmt.Errorf("all of it is protected, by %q", w.protected[i]))
	}
	w.root, err = os.OpenRoot(w.realDir)
	return cause(err)
}

// Close releases the folder. It does not end commands: their contexts do.
func (w *Workspace) Close() error { return w.root.Close() }

// Tools returns the six tools. The three that read may run beside each other, and the rest are writes that run alone.
func (w *Workspace) Tools() []runtime.Tool {
	return []runtime.Tool{
		runtime.Func("read_file", "Read a text file or an image in the workspace. A long file comes in parts.",
			w.readFile, runtime.Read, runtime.Concurrent),
		runtime.Func("list_files", "List the files and folders in the workspace, at any depth. "+unenteredNote,
			w.listFiles, runtime.Read, runtime.Concurrent),
		runtime.Func("search", "Find the lines that match a regular expression in the workspace's text files, as path:line:text. "+unenteredNote,
			w.search, runtime.Read, runtime.Concurrent),
		runtime.Func("write_file", "Create a file in the workspace, with any folders that it needs, or replace all of its content.",
			w.writeFile),
		runtime.Func("edit_file", "Replace one piece of text in a file of the workspace. The piece must occur exactly once.",
			w.editFile),
		runtime.Func("shell", fmt.Sprintf(shellDescription, w.shellTimeout),
			w.shell, runtime.Timeout(w.shellTimeout+shellMargin)),
	}
}
