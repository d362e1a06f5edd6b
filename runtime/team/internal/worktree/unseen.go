package worktree

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/agentlog/agentlog/internal/realpath"
)

// Edited records that a role has edited a file, by the name that the tools use. It reports whether git ignores the
// file, in which case no commit brings the edit to the user. The worktree is kept for as long as it has such an edit.
func (w *Worktree) Edited(ctx context.Context, name string) (unseen bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !filepath.IsAbs(name) {
		name = filepath.Join(w.Dir(), name)
	}
	path, err := filepath.Rel(w.root, realpath.Of(name))
	if path = filepath.ToSlash(path); err != nil || !w.unseen(ctx, path) {
		return false, err
	}
	if !slices.Contains(w.state.Unseen, path) {
		w.state.Unseen = append(w.state.Unseen, path)
	}
	return true, w.save()
}

func (w *Worktree) unseen(ctx context.Context, path string) bool {
	in := w.inWorktree().reading(join([]string{"./" + path}))
	in.env = []string{"GIT_LITERAL_PATHSPECS=0"} // check-ignore refuses that setting
	_, err := w.run(ctx, in, "check-ignore", "-z", "--stdin")
	return err == nil || w.isCopy(path)
}

// ignoredEdits returns the edited files that git ignores, and that differ from the user's copies.
func (w *Worktree) ignoredEdits(ctx context.Context) []string {
	return slices.DeleteFunc(slices.Clone(w.state.Unseen), func(path string) bool {
		ours, users := under(w.root, path), under(w.top, path)
		if !isFile(ours) || !w.unseen(ctx, path) {
			return true
		}
		_, differs := w.git(ctx, "diff", "--no-index", "--quiet", "--no-ext-diff", "--no-textconv", "--", ours, users)
		return differs == nil
	})
}
