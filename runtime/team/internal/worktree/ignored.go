package worktree

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/sorting"
)

// A project often needs files that git does not check out: a .env, installed packages, a submodule. The worktree gets
// plain copies of them, which nothing ever takes back.

// These bound all that is copied at one time.
const (
	maxCopiedBytes = 2 << 30
	maxCopiedFiles = 200_000
)

var errNotCopied = errors.New("it is too large to copy, or works only where it is")

// copyIgnored copies what the worktree lacks. What cannot be copied is noted, so that the roles can be told.
func (w *Worktree) copyIgnored(ctx context.Context) error {
	paths, err := w.untrackedPaths(ctx)
	if err != nil {
		return err
	}
	// The paths are saved before the copying, so that after a crash no copy is mistaken for the team's own work.
	w.state.Copied, w.state.NotCopied = sorting.Distinct(append(w.state.Copied, paths...)), nil
	if err := w.save(); err != nil {
		return err
	}
	left := allowance{maxCopiedBytes, maxCopiedFiles}
	for _, path := range paths {
		to := under(w.root, path)
		if inside, _ := os.ReadDir(to); len(inside) > 0 || isFile(to) || realpath.Of(to) != to {
			continue // git checks out a submodule as an empty folder
		}
		if w.copyWhole(ctx, under(w.top, path), to, &left) != nil {
			w.state.NotCopied = append(w.state.NotCopied, path)
		}
	}
	return cmp.Or(ctx.Err(), w.save())
}

// untrackedPaths lists the paths of the user's checkout that git would not put in a worktree: files first, and then folders.
func (w *Worktree) untrackedPaths(ctx context.Context) ([]string, error) {
	var packages []string // Node looks for them above the workspace too
	for dir := path.Clean(w.prefix); dir != "."; dir = path.Dir(dir) {
		packages = append(packages, path.Join(path.Dir(dir), "node_modules"))
	}
	status, err := w.uncommitted(ctx, packages...)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(status, w.lendable)
	index, err := w.git(ctx, "ls-files", "-z", "--stage")
	for _, entry := range split(index) {
		if about, path, _ := strings.Cut(entry, "\t"); strings.HasPrefix(about, "160000") {
			status[path+"/"] = "submodule"
		}
	}
	var files, folders []string
	for _, path := range sorting.Keys(status) {
		switch {
		case w.withheld(path) || w.isRecord(path):
		case strings.HasSuffix(path, "/"):
			folders = append(folders, path)
		default:
			files = append(files, path)
		}
	}
	return append(files, folders...), err
}

// isCopy reports whether a file came from the user's checkout without git. It stays out of commits even if a role
// takes it out of .gitignore.
func (w *Worktree) isCopy(file string) bool {
	for name := file; name != "."; name = path.Dir(name) {
		_, asFile := slices.BinarySearch(w.state.Copied, name)
		_, asFolder := slices.BinarySearch(w.state.Copied, name+"/")
		if asFile || asFolder {
			return asFile || exists(under(w.top, file))
		}
	}
	return false
}

type allowance struct{ bytes, files int64 }

// copyWhole copies a file or a folder if all of it fits in the remaining allowance. Otherwise it copies nothing.
func (w *Worktree) copyWhole(ctx context.Context, from, to string, left *allowance) error {
	after := *left
	err := walk(ctx, from, func(file string, info fs.FileInfo) error {
		after.bytes, after.files = after.bytes-info.Size(), after.files-1
		// A copy of a Python environment would go on running, and installing to, the original.
		if after.bytes < 0 || after.files < 0 || file == filepath.Join(from, "pyvenv.cfg") {
			return errNotCopied
		}
		return nil
	})
	staging := w.own("copying")
	if err := cmp.Or(err, removeAll(staging)); err != nil {
		return err
	}
	*left = after
	err = walk(ctx, from, func(file string, info fs.FileInfo) error { return w.copyOne(file, staging+file[len(from):], info) })
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(to), 0o777), removeAll(to)); err != nil {
		return err
	}
	return os.Rename(staging, to)
}

// walk leaves out .git, which would lead a role's git commands to a repository of the user's.
func walk(ctx context.Context, top string, visit func(file string, info fs.FileInfo) error) error {
	return filepath.Walk(top, func(file string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case info.Name() != ".git":
			return visit(file, info)
		case info.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// copyOne keeps a file's time, so that a build tool does not take an old output for newer than its sources.
func (w *Worktree) copyOne(from, to string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return os.Mkdir(to, 0o777)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		if realpath.Within(target, w.top) {
			target = w.root + target[len(w.top):]
		}
		return os.Symlink(target, to)
	case !info.Mode().IsRegular():
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.CopyN(copied, source, info.Size())
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
