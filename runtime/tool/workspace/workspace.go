// Package workspace gives an agent tools for one folder: read_file, list_files, search, write_file, edit_file and shell.
//
// The file tools stay inside the folder, and a credential file such as .env is read only with a person's approval.
// Commands inherit no credentials. On Linux, one that no person has approved is confined: it writes only in the folder, a
// temporary folder and the usual build caches, and cannot read the user's credentials. It can still reach the network.
// A command that a person has approved has all the rights of this process.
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
	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/runtimeext"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/sandbox"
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
	sandbox *sandbox.Sandbox
	temp    tempFolder
	found   foundSecrets

	writing sync.Mutex // so that one session's edit does not undo another's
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
	if err := w.check(); err != nil {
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
	if w.root, err = os.OpenRoot(w.realDir); err != nil {
		return cause(err)
	}
	w.sandbox = sandbox.New(sandbox.Config{Workspace: w.realDir, Protect: w.protected, Read: w.mayRead, Write: w.mayWrite})
	// A workspace may be a home folder, or may itself be among agentlog's files, as a team's is.
	for _, own := range sandbox.OwnFolders() {
		if !holds(own, w.realDir) {
			w.protected = append(w.protected, own)
		}
	}
	controlfile.Remember(w.controls...)
	controlfile.Recall(w.contains)
	w.found.add(credential.InEnvironment(append(os.Environ(), w.env...)), nil)
	w.findSecrets()
	return nil
}

// Close releases the folder, and removes the confined commands' temporary one. It does not end commands: their contexts do.
func (w *Workspace) Close() error {
	w.temp.remove()
	return w.root.Close()
}

// Tools returns the six tools. The three that read may run beside each other, and the rest are writes that run alone.
func (w *Workspace) Tools() []runtime.Tool {
	masks, folder := runtimeext.Masks(w.found.all()...).(runtime.ToolOption), runtime.InFolder(w.dir)
	return []runtime.Tool{
		runtime.Func("read_file", "Read a text file or an image in the workspace. A long file comes in parts.",
			w.readFile, masks, folder, runtime.Read, runtime.Concurrent, runtime.Validate(w.holdCredentials)),
		runtime.Func("list_files", "List the files and folders in the workspace, at any depth. "+skippedNote,
			w.listFiles, masks, folder, runtime.Read, runtime.Concurrent),
		runtime.Func("search", "Find the lines that match a regular expression in the workspace's text files, as path:line:text. "+skippedNote,
			w.search, masks, folder, runtime.Read, runtime.Concurrent),
		runtime.Func("write_file", "Create a file in the workspace, with any folders that it needs, or replace all of its content.",
			w.writeFile, masks, folder),
		runtime.Func("edit_file", "Replace one piece of text in a file of the workspace. The piece must occur exactly once.",
			w.editFile, masks, folder),
		runtime.Func("shell", fmt.Sprintf(shellDescription, w.shellTimeout),
			w.shell, masks, folder, runtime.Timeout(w.shellTimeout+shellMargin), runtime.Validate(w.holdUnconfined), runtime.Sandboxed(w.Sandbox())),
	}
}
