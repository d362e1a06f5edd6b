package worktree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxObstacles bounds the files that are named as being in the way.
const maxObstacles = 10

// Deliver fast-forwards the user's branch and checkout to the team's branch. An error says why that cannot be done now,
// and the work then stays on the team's branch.
func (w *Worktree) Deliver(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	ctx = context.WithoutCancel(ctx) // the user's checkout must not be left half way
	base, err := w.base(ctx)
	if err != nil || base == w.state.Tip {
		return err
	}
	adopted, err := w.checkDeliverable(ctx, base)
	if err != nil {
		return err
	}
	if len(adopted) > 0 {
		_, err := w.run(ctx, invocation{stdin: join(adopted)}, "restore", "-q", "--source", w.state.Tip, "--staged", "--worktree",
			"--pathspec-from-file=-", "--pathspec-file-nul")
		if err != nil {
			return err
		}
	}
	// git checks again, under its own lock, that nothing of the user's would be overwritten.
	_, err = w.run(ctx, invocation{env: []string{"GIT_REFLOG_ACTION=agentlog team"}}, "merge", "-q", "--ff-only", "--no-squash",
		"--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", w.state.Tip)
	if err != nil {
		return err
	}
	if _, err := w.git(ctx, "update-ref", w.baseRef(), w.state.Tip); err != nil {
		return err
	}
	w.state.Adopted = w.state.Adopted.only(func(path string) bool { return !slices.Contains(adopted, path) })
	return w.save()
}

// onTarget returns an error unless the user's checkout is on the branch that the team delivers to, with no merge or
// rebase under way.
func (w *Worktree) onTarget(ctx context.Context) error {
	if err := w.idle(); err != nil {
		return err
	}
	branch, err := w.currentBranch(ctx)
	if err != nil || branch == w.state.Target {
		return err
	}
	if at, err := w.resolve(ctx, w.state.Target); err == nil && at == "" && branch != "HEAD" { // it has been renamed
		w.state.Target = branch
		return w.save()
	}
	return fmt.Errorf("your checkout is no longer on %s", strings.TrimPrefix(w.state.Target, "refs/heads/"))
}

// checkDeliverable returns an error if anything of the user's stands in the way of a delivery. Otherwise it returns the
// adopted files that the delivery is to replace.
func (w *Worktree) checkDeliverable(ctx context.Context, base string) (adopted []string, err error) {
	if err := w.onTarget(ctx); err != nil {
		return nil, err
	}
	// If the user has taken commits off their branch, a fast-forward would bring those back.
	if head, err := w.head(ctx); err != nil {
		return nil, err
	} else if head != base && head != w.state.Tip {
		return nil, errors.New("your branch has changes that the team could not take in")
	} else if head != base {
		return nil, nil
	}
	status, err := w.uncommitted(ctx)
	if err != nil {
		return nil, err
	}
	replaced, err := w.diff(ctx, w.state.Tip, base)
	if err != nil {
		return nil, err
	}
	inTheWay := replaced.only(func(path string) bool {
		return status[path] != "" || isDeletion(replaced[path]) && isFile(under(w.top, path))
	})
	differing, err := w.usersVersions(ctx, w.state.Tip, inTheWay.only(w.state.Adopted.has).paths())
	if err != nil {
		return nil, err
	}
	var obstacles []string
	for _, path := range inTheWay.paths() {
		partlyStaged := !strings.ContainsAny(status[path], " ?")
		if w.state.Adopted.has(path) && !partlyStaged && (!differing.has(path) || differing[path] == w.state.Adopted[path]) {
			adopted = append(adopted, path)
		} else {
			obstacles = append(obstacles, path)
		}
	}
	if len(obstacles) > 0 {
		named := w.names(obstacles[:min(len(obstacles), maxObstacles)])
		return nil, fmt.Errorf("you have uncommitted changes to %s", strings.Join(named, ", "))
	}
	return adopted, nil
}
