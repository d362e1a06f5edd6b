package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

// git's own rebase needs a checkout, and runs the merge drivers that a project names. The rebase in this file works on
// trees alone, and treats a rename or any other unusual change as a conflict.

var errConflict = errors.New("the changes conflict")

// rebase returns a tip that has the undelivered commits on top of the user's head. It moves no ref.
func (w *Worktree) rebase(ctx context.Context, base, head string) (tip string, err error) {
	if w.isAncestor(ctx, base, head) && w.isAncestor(ctx, head, w.state.Tip) {
		return w.state.Tip, nil
	}
	if all, err := w.merge(ctx, base, head, w.state.Tip); err == nil && len(all) == 0 { // the user may have squashed them
		return head, nil
	}
	out, err := w.git(ctx, "rev-list", "--reverse", "--first-parent", "--parents", w.state.Tip, "--not", base, head, "--")
	if err != nil {
		return "", err
	}
	tip = head
	for line := range strings.Lines(out) {
		commits := append(strings.Fields(line), w.noCommit) // the commit, and then its parent
		if tip, err = w.pick(ctx, commits[1], tip, commits[0]); err != nil {
			return "", err
		}
	}
	return tip, nil
}

// pick makes a commit again on top of another, with its author and message.
func (w *Worktree) pick(ctx context.Context, parent, onto, commit string) (string, error) {
	changes, err := w.merge(ctx, parent, onto, commit)
	if err != nil || len(changes) == 0 {
		return onto, err
	}
	tree, err := w.overlayIn(ctx, invocation{index: w.private().index}, onto, changes)
	if err != nil {
		return "", err
	}
	out, err := w.git(ctx, "log", "-1", "--no-show-signature", "--format=format:%an%x00%ae%x00%aI%x00%B", commit, "--")
	parts := strings.SplitN(out, "\x00", 4)
	if err != nil || len(parts) < 4 {
		return "", cmp.Or(err, errors.New("git log has not described the commit"))
	}
	return w.commitTree(ctx, tree, onto, parts[3],
		"GIT_AUTHOR_NAME="+parts[0], "GIT_AUTHOR_EMAIL="+parts[1], "GIT_AUTHOR_DATE="+parts[2])
}

// merge returns the versions to put on the commit onto, so that it has the changes from one commit to another too.
func (w *Worktree) merge(ctx context.Context, from, onto, to string) (versions, error) {
	wanted, wantedErr := w.diff(ctx, from, to)
	original, originalErr := w.diff(ctx, to, from)
	present, presentErr := w.diff(ctx, from, onto)
	if err := cmp.Or(wantedErr, originalErr, presentErr); err != nil {
		return nil, err
	}
	merged, clashes := versions{}, clashesWith(present)
	for path, version := range wanted {
		if version != present[path] && clashes(path) {
			var err error
			if version, err = w.mergeFile(ctx, present[path], original[path], version); err != nil {
				return nil, err
			}
		}
		if version != present[path] {
			merged[path] = version
		}
	}
	return merged, nil
}

// mergeFile returns the version of a text file that has the changes of both sides.
func (w *Worktree) mergeFile(ctx context.Context, present, original, wanted string) (string, error) {
	var modes, files []string
	for _, version := range []string{present, original, wanted} {
		mode, id, _ := strings.Cut(version, " ")
		if !slices.Contains([]string{"100644", "100755"}, mode) {
			return "", errConflict
		}
		file := w.own(fmt.Sprint("merging-", len(files)))
		content, err := w.git(ctx, "cat-file", "blob", id)
		if err := cmp.Or(err, os.WriteFile(file, []byte(content), 0o600)); err != nil {
			return "", err
		}
		modes, files = append(modes, mode), append(files, file)
	}
	if _, err := w.git(ctx, append([]string{"merge-file", "-q"}, files...)...); err != nil {
		return "", errConflict
	}
	mode := modes[0]
	if mode == modes[1] {
		mode = modes[2]
	}
	id, err := w.line(ctx, invocation{}, "hash-object", "-w", "--no-filters", files[0])
	return mode + " " + id, err
}
