package worktree

import (
	"context"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/userdir"
)

// The user's uncommitted files are lent to the worktree: they are copied in, so that the roles see the project as the
// user does, but they are never committed.

const (
	// maxUncommitted keeps a team from copying a home folder, or a folder of packages that nothing ignores.
	maxUncommitted = 20_000
	// maxLentSize is the size of the largest file that is lent. A larger one is treated as if it were ignored.
	maxLentSize = 64 << 20
)

// lendable reports whether an uncommitted path is a file that git does not ignore and can read, or is a deletion.
func (w *Worktree) lendable(path, status string) bool {
	file := under(w.top, path)
	if status == "!!" || strings.HasSuffix(path, "/") {
		return false
	}
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return true
	} else if info.Size() > maxLentSize {
		return false
	}
	f, err := os.Open(file)
	return err == nil && f.Close() == nil
}

// withheld reports whether the worktree may have no copy of a path. If the workspace holds the user's home folder,
// copies of its dot files would put their credentials within the reach of confined commands.
func (w *Worktree) withheld(path string) bool {
	home, err := userdir.Home()
	if err != nil {
		return w.hides(path)
	}
	home = realpath.Of(home)
	return w.hides(path) || realpath.Within(home, w.dir) && strings.HasPrefix(under(w.top, path), home+string(os.PathSeparator)+".")
}

// usersVersions returns the user's version of each of the paths that differs from a commit.
func (w *Worktree) usersVersions(ctx context.Context, commit string, paths []string) (versions, error) {
	if len(paths) == 0 {
		return versions{}, nil
	}
	in := w.private()
	in.files = w.top
	tree, err := w.edit(ctx, in, commit, func() error { return w.stage(ctx, in, paths) })
	if err != nil {
		return nil, err
	}
	return w.diff(ctx, commit, tree)
}

// borrow returns the user's uncommitted files, but for those that undelivered commits have changed.
func (w *Worktree) borrow(ctx context.Context, base, tip string) (versions, error) {
	status, err := w.uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	undelivered, err := w.diff(ctx, base, tip)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(status, func(path, status string) bool {
		return undelivered.has(path) || w.withheld(path) || !w.lendable(path, status)
	})
	if len(status) > maxUncommitted {
		return nil, fmt.Errorf("%d files are uncommitted, and a team works among at most %d; commit them, or have git ignore them",
			len(status), maxUncommitted)
	}
	return w.usersVersions(ctx, tip, sorting.Keys(status))
}

// borrowFirst divides the uncommitted files, for a new worktree, into the user's, which are lent, and the team's own.
func (w *Worktree) borrowFirst(ctx context.Context, adoptRecords bool) error {
	base, err := w.base(ctx)
	if err != nil {
		return err
	}
	found, err := w.borrow(ctx, base, w.state.Tip)
	left := w.leftInCheckout()
	w.state.Adopted = found.only(func(path string) bool { return left[path] || adoptRecords && w.isRecord(path) })
	w.state.Lent = found.only(func(path string) bool { return !left[path] && !w.isRecord(path) })
	return err
}

// borrowAgain returns what is lent and left out once the worktree has caught up with the user's checkout.
// A file that the team has changed stays as it is, until the user applies the patch.
func (w *Worktree) borrowAgain(ctx context.Context, base, tip string, work versions) (lent, leftOut versions, err error) {
	found, err := w.borrow(ctx, base, tip)
	if err != nil {
		return nil, nil, err
	}
	if leftOut = w.state.LeftOut; len(leftOut) > 0 {
		if _, err := w.git(ctx, "apply", "--reverse", "--check", "--whitespace=nowarn", w.own(patchFile)); err == nil {
			leftOut = nil
		}
	}
	lent = found.only(func(path string) bool {
		teams := w.isRecord(path) || w.state.Adopted[path] == found[path] || work.has(path) && !w.state.Lent.has(path)
		return !teams && !leftOut.has(path)
	})
	maps.Copy(lent, w.state.Lent.only(leftOut.has))
	return lent, leftOut, nil
}

// holdsUsersWork returns a test of whether a changed path is one that was lent, or is a lent file moved or copied.
func (w *Worktree) holdsUsersWork(ctx context.Context, changed versions) (func(path string) bool, error) {
	id := func(version string) string { return version[strings.Index(version, " ")+1:] }
	contents := map[string]bool{}
	for _, layer := range []versions{w.state.Lent, w.state.LeftOut} {
		for _, version := range layer {
			contents[id(version)] = !isDeletion(version)
		}
	}
	empty, err := w.line(ctx, invocation{}, "hash-object", "--stdin")
	delete(contents, empty)
	return func(path string) bool {
		return w.state.Lent.has(path) || w.state.LeftOut.has(path) || contents[id(changed[path])]
	}, err
}

// patchFile holds the team's changes to files that were lent.
const patchFile = "uncommitted.patch"

// leaveOut records accepted changes that cannot be committed, and rewrites the patch that holds all such changes.
func (w *Worktree) leaveOut(ctx context.Context, changed versions) error {
	if len(changed) == 0 {
		return nil
	}
	lent, err := w.overlay(ctx, w.state.Tip, w.state.Lent)
	if err != nil {
		return err
	}
	accepted, err := w.overlay(ctx, lent, w.state.LeftOut, changed)
	if err != nil {
		return err
	}
	if w.state.LeftOut, err = w.diff(ctx, lent, accepted); err != nil {
		return err
	}
	patch, err := w.run(ctx, w.private(), "diff-tree", "-p", "--binary", "--no-renames",
		"--no-ext-diff", "--no-textconv", lent, accepted)
	if err != nil {
		return err
	}
	if err := replace(w.own(patchFile), []byte(patch), 0o600); err != nil {
		return err
	}
	return w.save()
}
