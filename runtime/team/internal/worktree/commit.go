package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// trailer ties a commit to the call that made it, which makes the call safe to repeat.
const trailer = "Agentlog-Call: "

// Commit commits the team's work on its branch. It makes no commit if nothing has changed, or if the tip was made with
// the same key.
//
// The named files are committed as they are. Unless onlyThose is set, the other files are committed as they were last
// checked. A later change to one was made by no role and seen by no check, so it is undone.
func (w *Worktree) Commit(ctx context.Context, key, message string, names []string, onlyThose bool) (tip string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.madeBy(ctx, w.branch(), key) {
		return w.state.Tip, nil
	}
	named := func(path string) bool { return slices.Contains(names, strings.TrimPrefix(path, w.prefix)) }
	if !onlyThose {
		if err := w.undoSince(ctx, w.state.Tree, named); err != nil {
			return "", err
		}
	}
	_, work, err := w.work(ctx)
	if err != nil {
		return "", err
	}
	if onlyThose {
		work = work.only(named)
	}
	users, err := w.holdsUsersWork(ctx, work)
	if err != nil {
		return "", err
	}
	leftOut, paths := work.only(users), slices.DeleteFunc(work.paths(), users)
	if err := w.leaveOut(ctx, leftOut); err != nil || len(paths) == 0 {
		return w.state.Tip, err
	}
	if len(leftOut) > 0 {
		message += "\n\nLeft out, since they hold uncommitted work of the user's: " + strings.Join(w.names(leftOut.paths()), ", ")
	}
	if tip, err = w.commitFiles(ctx, paths, message+"\n\n"+trailer+key); err != nil {
		return "", err
	}
	if err := w.moveBranch(ctx, w.state.Tip, tip, ""); err != nil {
		return "", err
	}
	w.state.Tip = tip
	w.state.SetUp = slices.DeleteFunc(w.state.SetUp, work.has)
	return tip, cmp.Or(w.link(ctx), w.save())
}

// SetAside moves the team's uncommitted work, except its records, out of the worktree and into a commit with a ref of
// its own. It returns that ref, or an empty string if there was no work.
func (w *Worktree) SetAside(ctx context.Context, key, message string) (ref string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	accepted, work, err := w.work(ctx)
	if err != nil {
		return "", err
	}
	users, err := w.holdsUsersWork(ctx, work)
	if err != nil {
		return "", err
	}
	ref = "refs/agentlog/aside/" + key[:min(len(key), 12)]
	switch paths := slices.DeleteFunc(slices.DeleteFunc(work.paths(), users), w.isRecord); {
	case w.madeBy(ctx, ref, key):
	case len(paths) == 0:
		ref = ""
	default:
		commit, err := w.commitFiles(ctx, paths, message+"\n\n"+trailer+key)
		if err != nil {
			return "", err
		}
		if _, err := w.git(ctx, "update-ref", ref, commit, ""); err != nil {
			return "", err
		}
	}
	w.state.SetUp = nil
	return ref, w.undoSince(ctx, accepted, w.isRecord)
}

// work returns the worktree as it was last accepted, and what has changed in it since.
func (w *Worktree) work(ctx context.Context) (accepted string, changed versions, err error) {
	if accepted, err = w.overlay(ctx, w.state.Tip, w.state.Lent, w.state.LeftOut); err != nil {
		return "", nil, err
	}
	changed, err = w.changedSince(ctx, accepted)
	return accepted, changed, err
}

func (w *Worktree) changedSince(ctx context.Context, tree string) (versions, error) {
	now, err := w.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return w.diff(ctx, tree, now)
}

// undoSince puts the worktree back to a tree, but for the paths that are kept.
func (w *Worktree) undoSince(ctx context.Context, tree string, kept func(path string) bool) error {
	changed, err := w.changedSince(ctx, tree)
	if err != nil {
		return err
	}
	keep := changed.only(kept)
	if w.state.Tree, err = w.overlay(ctx, tree, keep); err != nil {
		return err
	}
	if len(keep) == len(changed) {
		return w.save()
	}
	return w.restore(ctx, w.state.Tree)
}

func (w *Worktree) madeBy(ctx context.Context, ref, key string) bool {
	commit, _ := w.git(ctx, "cat-file", "commit", ref) // there may be none
	return strings.HasSuffix(commit, "\n"+trailer+key+"\n")
}

// commitFiles makes a commit in the repository: the tip, with some paths as the worktree has them.
func (w *Worktree) commitFiles(ctx context.Context, paths []string, message string) (string, error) {
	in := invocation{files: w.root, index: w.private().index}
	tree, err := w.edit(ctx, in, w.state.Tip, func() error {
		return cmp.Or(w.checkFilters(ctx, in, paths), w.stage(ctx, in, paths))
	})
	if err != nil {
		return "", err
	}
	return w.commitTree(ctx, tree, w.state.Tip, strings.ReplaceAll(message, "\x00", "")+"\n")
}

// checkFilters refuses a file that must be stored through a filter which we have turned off. The filter might be one
// that encrypts the file.
func (w *Worktree) checkFilters(ctx context.Context, in invocation, paths []string) error {
	if len(w.requiredFilters) == 0 {
		return nil
	}
	out, err := w.run(ctx, in.reading(join(paths)), "check-attr", "-z", "--stdin", "filter")
	for answer := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(answer) == 3 && slices.Contains(w.requiredFilters, answer[2]) {
			return fmt.Errorf("%s must be stored through git's filter %s, which a team does not run", answer[0], answer[2])
		}
	}
	return err
}

// commitTree makes a commit. It names agentlog as the author or committer only if git has no user configured.
func (w *Worktree) commitTree(ctx context.Context, tree, parent, message string, env ...string) (string, error) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		if _, err := w.run(ctx, invocation{env: env}, "var", role+"_IDENT"); err != nil {
			env = append(env, role+"_NAME=agentlog", role+"_EMAIL=agentlog@localhost")
		}
	}
	args := []string{"commit-tree", "--no-gpg-sign", tree}
	if parent != w.noCommit {
		args = append(args, "-p", parent)
	}
	return w.line(ctx, invocation{stdin: message, env: env}, args...)
}
