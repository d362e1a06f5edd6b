package worktree

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Situation is the team's situation when it merges the user's changes.
type Situation struct {
	// Resumed is set if the user's uncommitted and ignored files must be read again, even if the user has made no
	// commit.
	Resumed bool
	// Working is set if a sprint's work is uncommitted. Otherwise any uncommitted files are leftovers, and the user's
	// changes replace them.
	Working bool
}

// MergeUserChanges puts the team's undelivered commits and uncommitted work on top of what the user has committed meanwhile, and
// lends the user's uncommitted files anew. If the two conflict, it changes nothing, and the team goes on by itself.
func (w *Worktree) MergeUserChanges(ctx context.Context, now Situation) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if atRest := w.onTarget(ctx) == nil; !atRest {
		return ctx.Err()
	}
	head, headErr := w.head(ctx)
	base, baseErr := w.base(ctx)
	if err := cmp.Or(headErr, baseErr); err != nil || head == base && !now.Resumed {
		return err
	}
	tip, err := w.rebase(ctx, base, head)
	if err == nil {
		err = w.catchUp(ctx, head, tip, now.Working)
	}
	if err != nil && !errors.Is(err, errConflict) {
		return err
	}
	return w.copyIgnored(ctx)
}

func (w *Worktree) catchUp(ctx context.Context, base, tip string, working bool) error {
	accepted, work, err := w.work(ctx)
	if err != nil {
		return err
	}
	next := w.state
	next.Tip = tip
	if next.Lent, next.LeftOut, err = w.borrowAgain(ctx, base, tip, work); err != nil {
		return err
	}
	dropped, err := w.carryOver(ctx, &next, accepted, work)
	losesWork := slices.ContainsFunc(dropped, func(path string) bool {
		return !w.isRecord(path) && !slices.Contains(w.state.SetUp, path)
	})
	if err != nil || working && losesWork {
		return err
	}
	if err := w.moveBranch(ctx, w.state.Tip, tip, base); err != nil {
		return err
	}
	w.state = next
	return cmp.Or(w.restore(ctx, next.Tree), w.link(ctx))
}

// follow moves the worktree to a commit that its branch already points at. That happens after a crash, or when the user
// has moved the branch.
func (w *Worktree) follow(ctx context.Context, tip string) error {
	accepted, work, err := w.work(ctx)
	if err != nil {
		return err
	}
	w.state.Tip = tip
	if _, err := w.carryOver(ctx, &w.state, accepted, work); err != nil {
		return err
	}
	return cmp.Or(w.restore(ctx, w.state.Tree), w.link(ctx))
}

// carryOver puts the uncommitted work on top of the next state's tree. It drops the work on each path that the next
// state also changes, since keeping it would undo that change, and returns those paths.
func (w *Worktree) carryOver(ctx context.Context, next *state, accepted string, work versions) (dropped []string, err error) {
	clean, err := w.overlay(ctx, next.Tip, next.Lent, next.LeftOut)
	if err != nil {
		return nil, err
	}
	incoming, err := w.diff(ctx, accepted, clean)
	if err != nil {
		return nil, err
	}
	clashes := clashesWith(incoming)
	dropped = work.only(func(path string) bool { return clashes(path) && incoming[path] != work[path] }).paths()
	next.Tree, err = w.overlay(ctx, clean, work.only(func(path string) bool { return !clashes(path) }))
	return dropped, err
}
