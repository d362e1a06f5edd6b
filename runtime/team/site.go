package team

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/team/internal/worktree"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// site is where a session works: its worktree, and the tools that are bound to that.
// Until the session's first write there is no worktree, and its reads go to the user's workspace.
type site struct {
	session string
	tree    *worktree.Worktree
	files   *workspace.Workspace // nil until there is a worktree
	opened  os.FileInfo          // the folder that files was opened on, which may have been replaced since
}

// place is where one call runs: the worktree, or before there is one, the user's workspace.
type place struct {
	dir   string
	files *workspace.Workspace
	tree  *worktree.Worktree
	// own is set if dir is in the worktree, and not the user's workspace.
	own bool
}

// enter makes a session's site ready for one call. Only a call that writes begins a worktree.
func (t *Team) enter(ctx context.Context, session string, writes bool) (place, error) {
	t.entering.Lock()
	defer t.entering.Unlock()
	if t.site.session != session {
		tree, err := worktree.New(t.trees, session)
		if err := errors.Join(err, t.site.close()); err != nil {
			return place{}, err
		}
		t.site = site{session: session, tree: tree}
	}
	s := &t.site
	if !writes {
		if begun, err := s.tree.Begun(ctx); err != nil || !begun {
			return place{dir: t.trees.Workspace, files: t.usersFiles, tree: s.tree}, err
		}
	}
	if err := s.tree.Prepare(ctx, func() bool { return t.knowsUsersRecords(ctx, session) }); err != nil {
		return place{}, err
	}
	dir := s.tree.Dir()
	folder, err := os.Stat(dir)
	if err == nil && (s.files == nil || !os.SameFile(folder, s.opened)) {
		_ = s.close() // its folder is gone
		s.opened = folder
		s.files, err = t.openFiles(dir, s.tree.HiddenCopies()...)
	}
	return place{dir: dir, files: s.files, tree: s.tree, own: true}, err
}

func (s *site) close() error {
	if s.files == nil {
		return nil
	}
	defer func() { s.files = nil }()
	return s.files.Close()
}

// knowsUsersRecords reports whether the records in the user's workspace are those that the session has taken up, or
// those that it would write itself. Only then may a delivery replace them.
func (t *Team) knowsUsersRecords(ctx context.Context, session string) bool {
	onDisk, readErr := readRecords(t.trees.Workspace)
	known, err := withBoard(ctx, t, session, func(b *board) (bool, error) {
		return onDisk.digest() == b.adoptedRecords || onDisk.digest() == b.records().digest(), nil
	})
	return known && readErr == nil && err == nil
}

// openFiles opens the user's workspace, or its counterpart in a worktree.
func (t *Team) openFiles(dir string, protect ...string) (*workspace.Workspace, error) {
	for _, name := range []string{listFile, progressFile, ".git"} {
		protect = append(protect, filepath.Join(dir, name))
	}
	c := &t.config
	options := []workspace.Option{workspace.Secrets(c.Secrets...), workspace.Protect(slices.Concat(t.trees.Hidden, protect)...)}
	if c.ShellTimeout != 0 {
		options = append(options, workspace.ShellTimeout(c.ShellTimeout))
	}
	return workspace.Open(dir, append(options, c.WorkspaceOptions...)...)
}

// enterAsRole enters the site of the team whose role makes a call.
func (t *Team) enterAsRole(ctx context.Context, call runtime.Call, writes bool) (place, error) {
	for e, err := range eventlog.Events(t.log.Read(ctx, call.Session, 0)) {
		if err != nil {
			return place{}, err
		}
		if started, ok := e.Body.(*eventlog.Started); ok && started.Parent != "" {
			return t.enter(ctx, started.Parent, writes)
		}
		break
	}
	return place{}, fmt.Errorf("session %s belongs to no team", call.Session)
}

// placeKey is the context key of the place where a role's call runs.
type placeKey struct{}

// Dir returns the folder that a tool of your own must work in, when a role calls it with this context. The team works
// in a worktree, and not in Config.Workspace. For any other context the result is empty.
func Dir(ctx context.Context) string {
	at, _ := ctx.Value(placeKey{}).(place)
	return at.dir
}
