package worktree

import (
	"cmp"
	"context"
	"slices"

	"github.com/agentlog/agentlog/internal/sorting"
)

// Undone lists the changes that [Worktree.Try] undid: the files that the call had made, and those that it had changed.
type Undone struct{ Removed, Reverted []string }

// Try runs a call and undoes its changes, even after a crash. It does not report changes to the files that
// [Worktree.SetUp] left.
func (w *Worktree) Try(ctx context.Context, call func()) (undone Undone, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, after, err := w.around(ctx, true, call)
	if err != nil {
		return undone, err
	}
	if before == after {
		w.state.Restoring = false
		return undone, w.save()
	}
	ctx = context.WithoutCancel(ctx)
	back, err := w.diff(ctx, after, before)
	for path, version := range back {
		switch {
		case slices.Contains(w.state.SetUp, path):
		case isDeletion(version):
			undone.Removed = append(undone.Removed, path)
		default:
			undone.Reverted = append(undone.Reverted, path)
		}
	}
	return Undone{w.names(undone.Removed), w.names(undone.Reverted)}, cmp.Or(err, w.restore(ctx, before))
}

// SetUp runs a call that makes the worktree ready, and keeps its changes.
func (w *Worktree) SetUp(ctx context.Context, call func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	before, after, err := w.around(ctx, false, call)
	if err != nil {
		return err
	}
	changed, err := w.diff(context.WithoutCancel(ctx), before, after)
	if err != nil {
		return err
	}
	w.state.Tree = after
	w.state.SetUp = sorting.Distinct(append(w.state.SetUp, changed.paths()...))
	return w.save()
}

// around returns the worktree's trees before and after a call.
func (w *Worktree) around(ctx context.Context, undo bool, call func()) (before, after string, err error) {
	if before, err = w.snapshot(ctx); err != nil {
		return "", "", err
	}
	w.state.Tree, w.state.Restoring = before, undo
	if err := w.save(); err != nil {
		return "", "", err
	}
	call()
	if ctx = context.WithoutCancel(ctx); !w.intact() {
		err = w.prepare(ctx, func() bool { return false })
		return w.state.Tree, w.state.Tree, err
	}
	if err := w.disablePrograms(ctx); err != nil { // the call may have configured more filters or hooks
		return "", "", err
	}
	after, err = w.snapshot(ctx)
	return before, after, err
}
