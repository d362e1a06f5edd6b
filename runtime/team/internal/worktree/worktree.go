// Package worktree gives a team a git worktree and a branch of its own, so that every change in it is the team's.
//
// The user's checkout is only read, with one exception: an accepted commit is delivered to it by a fast-forward, when
// that touches nothing of theirs. What the user has not committed is lent to the worktree, and is never committed.
package worktree

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/userdir"
)

// Config is what all worktrees of one workspace share.
type Config struct {
	// Workspace is the user's folder, as an absolute path with its links followed.
	Workspace string
	// Hidden files are never copied from the user's checkout, and no change to them is committed.
	Hidden []string
	// Secrets are kept from git.
	Secrets []string
	// Records are the names of the files that the team writes from its log. They are never lent.
	Records []string
}

// Worktree is one session's git worktree. It may not exist yet: call [Worktree.Prepare] before each use.
type Worktree struct {
	project
	records []string
	name    string // of its branch, of its entry in the repository and of home
	home    string // the team's folder, with root and all that is known of it
	root    string // the top of the worktree

	mu    sync.Mutex
	state state
}

// state is what we know of a worktree beyond what the repository records. It is stored as a gob, since a path may hold
// any bytes. It is saved before any file is put in the worktree, and a worktree that has lost it is made again.
type state struct {
	// ID tells this worktree from one that is made in its place.
	ID string
	// Target is the user's branch, and Tip the commit on which the worktree's files are based.
	Target, Tip string
	// Tree is the worktree as it was last checked. Restoring is set while the files must be put back to it.
	Tree      string
	Restoring bool
	// Lent are the user's uncommitted files, as the worktree was given them. LeftOut are the team's accepted changes to
	// them, which go to a patch since they cannot be committed.
	Lent, LeftOut versions
	// Adopted are uncommitted files in the user's checkout that are the team's own, so a delivery may replace them.
	Adopted versions
	// Copied are the files and folders that were copied without git, and NotCopied those that could not be.
	Copied, NotCopied []string
	// Unseen are the files that a role has edited, and that git does not see.
	Unseen []string
	// SetUp are the uncommitted files that setting up has changed, such as logs.
	SetUp []string
}

var notInAName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// New returns the worktree of a session. It runs nothing and changes nothing.
func New(config Config, session string) (*Worktree, error) {
	stateDir, err := userdir.State()
	if err != nil {
		return nil, err
	}
	stateDir = realpath.Of(stateDir)
	digest := sha256.Sum256([]byte(config.Workspace + "\x00" + session))
	w := &Worktree{
		project: project{dir: config.Workspace, hidden: config.Hidden, secrets: config.Secrets},
		records: config.Records,
		name:    fmt.Sprintf("agentlog-%.40s-%.4x", notInAName.ReplaceAllString(session, "-"), digest),
	}
	if !realpath.Within(w.dir, stateDir) {
		w.hidden = append(slices.Clip(w.hidden), stateDir)
	}
	w.home = filepath.Join(stateDir, "teams", w.name)
	return w, nil
}

func (w *Worktree) own(name string) string { return filepath.Join(w.home, name) }

func (w *Worktree) branch() string { return "refs/heads/" + w.name }

// baseRef names the latest commit that the team's branch shares with the user's. All after it is undelivered.
func (w *Worktree) baseRef() string { return "refs/agentlog/base/" + w.name }

// Dir is the folder of the worktree that stands for the workspace.
func (w *Worktree) Dir() string { return under(w.root, w.prefix) }

// PlannedDir is what [Worktree.Dir] is, or will be once there is a worktree. It changes nothing.
func (w *Worktree) PlannedDir(ctx context.Context) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.locate(ctx)
	return under(w.rootFor(cmp.Or(w.top, w.dir)), w.prefix), err
}

// rootFor keeps the name of the repository's folder, since some tools name things after it.
func (w *Worktree) rootFor(top string) string {
	return filepath.Join(w.home, "work", filepath.Base(top))
}

// HiddenCopies are the places that the hidden files have in the worktree.
func (w *Worktree) HiddenCopies() (files []string) {
	for _, hidden := range w.hidden {
		if realpath.Within(hidden, w.top) {
			files = append(files, w.root+hidden[len(w.top):])
		}
	}
	return files
}

func (w *Worktree) isRecord(path string) bool {
	return slices.ContainsFunc(w.records, func(name string) bool { return path == w.prefix+name })
}

// Begun reports whether the session has a branch, and so should have a worktree. It changes nothing.
func (w *Worktree) Begun(ctx context.Context) (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.locate(ctx); err != nil || w.top == "" {
		return false, err
	}
	tip, err := w.resolve(ctx, w.branch())
	return tip != "", err
}

// Prepare makes whatever is missing of the repository, the branch and the worktree, and finishes what a crash
// interrupted. adoptRecords reports whether the team's log holds everything that the records in the user's checkout
// hold.
func (w *Worktree) Prepare(ctx context.Context, adoptRecords func() bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.prepare(ctx, adoptRecords)
}

func (w *Worktree) prepare(ctx context.Context, adoptRecords func() bool) error {
	if err := w.locateOrInit(ctx); err != nil {
		return err
	}
	w.root = w.rootFor(w.top)
	tip, err := w.resolve(ctx, w.branch())
	if err := cmp.Or(err, w.disablePrograms(ctx)); err != nil {
		return err
	}
	for _, lock := range []string{"index.lock", "scratch-index.lock"} {
		_ = os.Remove(w.own(lock)) // only a crash leaves one, and git reports one that stays
	}
	switch {
	case tip == "" || !w.load():
		return w.create(ctx, tip, adoptRecords())
	case !w.intact():
		err = w.refill(ctx)
	case w.state.Restoring:
		err = w.restore(ctx, w.state.Tree)
	}
	if err == nil && w.state.Tip != tip {
		err = w.follow(ctx, tip)
	}
	if err != nil || w.linked() {
		return err
	}
	return w.link(ctx)
}

// create makes the worktree at the tip of the branch, and if there is no tip, the branch at the user's HEAD.
func (w *Worktree) create(ctx context.Context, tip string, adoptRecords bool) (err error) {
	if err := cmp.Or(w.idle(), removeAll(w.home), os.MkdirAll(w.own("objects/info"), 0o700)); err != nil {
		return err
	}
	if err := replace(w.own("objects/info/alternates"), []byte(filepath.Join(w.common, "objects")+"\n"), 0o600); err != nil {
		return err
	}
	if tip == "" {
		if tip, err = w.head(ctx); err != nil {
			return err
		}
		if err := w.moveBranch(ctx, "", tip, tip); err != nil {
			return err
		}
	}
	w.state = state{ID: rand.Text(), Tip: tip}
	if w.state.Target, err = w.currentBranch(ctx); err != nil {
		return err
	}
	if err := w.borrowFirst(ctx, adoptRecords); err != nil {
		return err
	}
	if w.state.Tree, err = w.overlay(ctx, tip, w.state.Lent, w.state.Adopted); err != nil {
		return err
	}
	return w.refill(ctx)
}

// filled is a file that is there once the worktree has been given all its files.
const filled = "filled"

// intact reports whether the worktree is still there, with no link in the place of a folder that leads to it.
func (w *Worktree) intact() bool {
	dir, err := filepath.EvalSymlinks(w.Dir())
	return err == nil && dir == w.Dir() && exists(w.own(filled))
}

// refill makes the worktree's folder anew, as it was last checked.
func (w *Worktree) refill(ctx context.Context) error {
	if err := cmp.Or(removeAll(w.own(filled)), removeAll(w.root), removeAll(w.own("index"))); err != nil {
		return err
	}
	if err := cmp.Or(w.restore(ctx, w.state.Tree), w.link(ctx), w.copyIgnored(ctx)); err != nil {
		return err
	}
	return replace(w.own(filled), nil, 0o600)
}

// entry is the worktree's own folder in the repository, with the HEAD and the index that the roles' git commands use.
func (w *Worktree) entry() string { return filepath.Join(w.common, "worktrees", w.name) }

func (w *Worktree) gitFile() string { return "gitdir: " + filepath.ToSlash(w.entry()) + "\n" }

func (w *Worktree) linked() bool {
	holds := func(file, text string) bool {
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(text)) {
			return false
		}
		content, _ := os.ReadFile(file) // what cannot be read is written again
		return string(content) == text
	}
	return holds(filepath.Join(w.root, ".git"), w.gitFile()) && holds(filepath.Join(w.entry(), "commondir"), "../..\n")
}

// link enters the worktree in the repository anew, at the tip, and so drops whatever a role has done to its entry.
// Its HEAD is detached, so that a commit which a role's script makes does not move the branch.
func (w *Worktree) link(ctx context.Context) error {
	// git adds only an empty folder, so the entry is made for one and then pointed at the worktree.
	empty, gitFile := filepath.Join(w.own("empty"), w.name), filepath.Join(w.root, ".git")
	if err := cmp.Or(removeAll(gitFile), removeAll(w.entry()), removeAll(empty)); err != nil {
		return err
	}
	if _, err := w.git(ctx, "worktree", "add", "-q", "--detach", "--no-checkout", empty, w.state.Tip); err != nil {
		return err
	}
	if _, err := w.run(ctx, invocation{index: filepath.Join(w.entry(), "index")}, "read-tree", w.state.Tip); err != nil {
		return err
	}
	if err := replace(filepath.Join(w.entry(), "gitdir"), []byte(filepath.ToSlash(gitFile)+"\n"), 0o644); err != nil {
		return err
	}
	return cmp.Or(replace(gitFile, []byte(w.gitFile()), 0o644), removeAll(w.own("empty")))
}

func (w *Worktree) load() bool {
	w.state = state{}
	data, err := os.ReadFile(w.own("state"))
	return err == nil && gob.NewDecoder(bytes.NewReader(data)).Decode(&w.state) == nil
}

func (w *Worktree) save() error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(w.state); err != nil {
		return err
	}
	return replace(w.own("state"), data.Bytes(), 0o600)
}

// Write replaces a file at the top of [Worktree.Dir] in one step.
func (w *Worktree) Write(name, content string, mode fs.FileMode) error {
	return replace(filepath.Join(w.Dir(), name), []byte(content), mode)
}

// RemoveIfDelivered removes the worktree and the branch, unless they hold work that the user's checkout lacks.
func (w *Worktree) RemoveIfDelivered(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	base, err := w.base(ctx)
	if err != nil || base != w.state.Tip || len(w.state.LeftOut) > 0 || len(w.ignoredEdits(ctx)) > 0 {
		return err
	}
	if err := cmp.Or(w.notCheckedOut(ctx), removeAll(w.own("state"))); err != nil {
		return err
	}
	if err := errors.Join(removeAll(w.entry()), removeAll(w.home)); err != nil {
		return err
	}
	deletions := fmt.Sprintf("delete %s %s\ndelete %s\n", w.branch(), base, w.baseRef())
	_, err = w.run(ctx, invocation{stdin: deletions}, "update-ref", "--stdin")
	return err
}

// notCheckedOut returns an error if the branch cannot move, because a checkout of the user's would be left behind.
func (w *Worktree) notCheckedOut(ctx context.Context) error {
	at, err := w.git(ctx, "for-each-ref", "--format=%(worktreepath)", w.branch())
	if at = strings.TrimSpace(at); at != "" {
		return fmt.Errorf("the team's branch %s is checked out in %s; switch to another there", w.name, at)
	}
	return err
}

// moveBranch moves the branch if it is still at old, which is empty for a new one. It sets the base if one is given.
func (w *Worktree) moveBranch(ctx context.Context, old, tip, base string) error {
	if err := w.notCheckedOut(ctx); err != nil {
		return err
	}
	updates := fmt.Sprintf("update %s %s %s\n", w.branch(), tip, old)
	if base != "" {
		updates += fmt.Sprintf("update %s %s\n", w.baseRef(), base)
	}
	_, err := w.run(ctx, invocation{stdin: updates}, "update-ref", "-m", "agentlog team", "--stdin")
	return err
}

func (w *Worktree) base(ctx context.Context) (string, error) {
	base, err := w.resolve(ctx, w.baseRef())
	if err != nil || base != "" {
		return base, err
	}
	// The user has deleted the ref, or has fetched the branch without it.
	base, _ = w.line(ctx, invocation{}, "merge-base", "HEAD", w.branch())
	if base == "" {
		return w.hashNoCommit(ctx, "-w")
	}
	return base, nil
}
