package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/controlfile"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/realpath"
)

// guard is what the protected paths lead to during one call. They may be made or replaced between calls.
type guard struct {
	files   []fs.FileInfo // known by identity, which sees through hard links and any spelling
	missing []string      // known by name from the root, so that they cannot be created
}

// controlFiles returns the files given with [Controls], and any other file in the workspace that is known to be a
// policy or agent file.
func (w *Workspace) controlFiles() []string {
	others := slices.DeleteFunc(controlfile.InUse(), func(path string) bool { return slices.Contains(w.controls, path) || !w.contains(path) })
	return slices.Concat(w.controls, others)
}

// logFile is the log of the session that a call is for, if that is a file. It is protected whether or not it was named.
func logFile(ctx context.Context) []string {
	if log := procmark.Of(ctx).Log; filepath.IsAbs(log) {
		return []string{log}
	}
	return nil
}

func (w *Workspace) guard(ctx context.Context) (g guard) {
	for _, path := range slices.Concat(w.protected, w.controlFiles(), logFile(ctx)) {
		if info, err := os.Stat(path); err == nil {
			g.files = append(g.files, info)
		} else if name, err := w.resolve(realpath.Of(path)); err == nil {
			g.missing = append(g.missing, name)
		}
	}
	return g
}

// covers reports whether a file is protected. info is nil if it does not exist.
func (g guard) covers(name string, info fs.FileInfo) bool {
	sameFile := func(file fs.FileInfo) bool { return os.SameFile(file, info) }
	sameName := func(missing string) bool { return strings.EqualFold(missing, name) } // the file system may ignore case
	return slices.ContainsFunc(g.files, sameFile) || slices.ContainsFunc(g.missing, sameName)
}

// holds reports whether path leads to dir or to a folder above it. dir must have no links in it.
func holds(path, dir string) bool {
	outer, _ := os.Stat(path)
	inner, _ := os.Stat(dir)
	return os.SameFile(outer, inner) || filepath.Dir(dir) != dir && holds(path, filepath.Dir(dir))
}

// absolute drops empty paths, which would otherwise stand for the current folder.
func absolute(paths []string) (all []string, err error) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		path, err = filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		all = append(all, path)
	}
	return all, nil
}
