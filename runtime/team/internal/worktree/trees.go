package worktree

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/sorting"
)

// Each state of the worktree is kept as a git tree. These trees include the user's uncommitted files, so they go to an
// object store in the team's folder, which no push can reach.

// versions gives paths their mode and object id, as "100644 1a2b...". A path that is deleted has the mode 000000.
type versions map[string]string

func (v versions) paths() []string { return sorting.Keys(v) }

func (v versions) has(path string) bool { return v[path] != "" }

func (v versions) only(wanted func(path string) bool) versions {
	some := versions{}
	for path, version := range v {
		if wanted(path) {
			some[path] = version
		}
	}
	return some
}

// clashesWith returns a test of whether a path conflicts with some versions: it is one of them, or one side has a file
// where the other has a folder.
func clashesWith(v versions) func(path string) bool {
	folders := map[string]bool{}
	for file := range v {
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	return func(file string) bool {
		for name := file; name != "."; name = path.Dir(name) {
			if v.has(name) {
				return true
			}
		}
		return folders[file]
	}
}

func isDeletion(version string) bool { return strings.HasPrefix(version, "000000") }

// private is the invocation for commands that work on trees. Each use refills its index.
func (w *Worktree) private() invocation {
	return invocation{index: w.own("scratch-index"), objects: w.own("objects")}
}

// inWorktree is the invocation for commands on the worktree's files. No role can write its index.
func (w *Worktree) inWorktree() invocation {
	return invocation{files: w.root, index: w.own("index"), objects: w.own("objects")}
}

// diff returns the versions that turn one tree into another.
func (w *Worktree) diff(ctx context.Context, from, to string) (versions, error) {
	changed := versions{}
	if from == to {
		return changed, nil
	}
	out, err := w.run(ctx, w.private(), "diff-tree", "-r", "-z", "--no-renames", from, to)
	for pair := range slices.Chunk(split(out), 2) {
		fields := strings.Fields(pair[0]) // both modes, both ids and a letter
		changed[pair[1]] = fields[1] + " " + fields[3]
	}
	return changed, err
}

// edit returns the tree that results when change has worked on an index that holds base.
func (w *Worktree) edit(ctx context.Context, in invocation, base string, change func() error) (string, error) {
	if _, err := w.run(ctx, in, "read-tree", base); err != nil {
		return "", err
	}
	if err := change(); err != nil {
		return "", err
	}
	return w.line(ctx, in, "write-tree")
}

// overlay returns a tree with each layer's versions on top of it.
func (w *Worktree) overlay(ctx context.Context, base string, layers ...versions) (string, error) {
	return w.overlayIn(ctx, w.private(), base, layers...)
}

func (w *Worktree) overlayIn(ctx context.Context, in invocation, base string, layers ...versions) (string, error) {
	var entries []string
	for _, layer := range layers {
		for _, path := range layer.paths() {
			entries = append(entries, layer[path]+"\t"+path)
		}
	}
	if len(entries) == 0 {
		return base, nil
	}
	return w.edit(ctx, in, base, func() error {
		_, err := w.run(ctx, in.reading(join(entries)), "update-index", "-z", "--index-info")
		return err
	})
}

// stage makes an index have some paths as they are on disk. git add would run git in any nested repository.
func (w *Worktree) stage(ctx context.Context, in invocation, paths []string) error {
	var present, gone []string
	for _, path := range paths {
		if isFile(under(in.files, path)) {
			present = append(present, path)
		} else {
			gone = append(gone, path)
		}
	}
	if len(gone) > 0 {
		if _, err := w.run(ctx, in.reading(join(gone)), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
	}
	if len(present) == 0 {
		return nil
	}
	_, err := w.run(ctx, in.reading(join(present)), "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
	return err
}

// snapshot returns the tree of the worktree as it is. It sees no change outside the workspace, nor to a file that is
// ignored or hidden.
func (w *Worktree) snapshot(ctx context.Context) (string, error) {
	in := w.inWorktree()
	changed, err := w.run(ctx, in, "diff-files", "-z", "--name-only", "--ignore-submodules=all", "--", w.pathspec())
	if err != nil {
		return "", err
	}
	added, err := w.newFiles(ctx)
	if err != nil {
		return "", err
	}
	if err := w.stage(ctx, in, slices.DeleteFunc(append(split(changed), added...), w.hides)); err != nil {
		return "", err
	}
	return w.line(ctx, in, "write-tree")
}

const maxNesting = 8

// newFiles lists the files that the index lacks. A repository that a role has made in the worktree, as project
// generators do, becomes a plain folder, since git would otherwise leave its files out of every commit.
func (w *Worktree) newFiles(ctx context.Context) ([]string, error) {
	for range maxNesting {
		out, err := w.run(ctx, w.inWorktree(), "ls-files", "-z", "--others", "--exclude-standard", "--", w.pathspec())
		if err != nil {
			return nil, err
		}
		paths, nested := slices.DeleteFunc(split(out), w.isCopy), false
		for _, path := range paths {
			if strings.HasSuffix(path, "/") {
				nested = true
				if err := removeAll(filepath.Join(under(w.root, path), ".git")); err != nil {
					return nil, err
				}
			}
		}
		if len(paths) > maxUncommitted {
			return nil, fmt.Errorf("%s has %d new files, and a team commits at most %d at once; have git ignore them",
				w.root, len(paths), maxUncommitted)
		}
		if !nested {
			return paths, nil
		}
	}
	return nil, fmt.Errorf("%s has repositories nested more than %d deep", w.root, maxNesting)
}

// restore makes the worktree's files those of a tree. If a crash interrupts it, [Worktree.Prepare] finishes it.
func (w *Worktree) restore(ctx context.Context, tree string) error {
	w.state.Tree, w.state.Restoring = tree, true
	if err := w.save(); err != nil {
		return err
	}
	if err := os.MkdirAll(w.Dir(), 0o777); err != nil {
		return err
	}
	for range 2 { // a .gitignore that is put back may show more files to remove
		if _, err := w.snapshot(ctx); err != nil {
			return err
		}
		if _, err := w.run(ctx, w.inWorktree(), "read-tree", "--reset", "-u", tree); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(w.Dir(), 0o777); err != nil { // git removes a folder with its last file
		return err
	}
	w.state.Restoring = false
	return w.save()
}
