// Package repo keeps a team's work in git, apart from whatever else is uncommitted there.
//
// git cannot tell whose a change is, so each call that may write is bracketed by a look at the working tree.
// What changed during the call is the team's. Whatever else differs from HEAD is the user's.
package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agentlog/agentlog/runtime/internal/process"
)

const (
	gitTimeout   = 2 * time.Minute
	maxGitOutput = 64 << 20
)

// Repo is the repository that a folder is in, or will be in. Its methods take turns.
type Repo struct {
	dir     string
	hidden  []string
	secrets []string

	mu     sync.Mutex
	top    string // empty while there is no repository
	gitDir string
	prefix string // of dir, from top: empty, or ending in a slash
}

// Open runs nothing yet. dir and hidden are absolute, with their links followed.
// The hidden files are never copied, committed or changed, and git is not given the secrets.
func Open(dir string, hidden, secrets []string) (*Repo, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return nil, errors.New("git is not installed")
	}
	return &Repo{dir: dir, hidden: hidden, secrets: secrets}, nil
}

// locate passes over an outer repository that ignores the folder, such as one of a home directory.
func (r *Repo) locate(ctx context.Context) error {
	if r.top != "" {
		return nil
	}
	out, err := r.git(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--show-prefix")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil
	}
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 4 {
		return cmp.Or(err, errors.New("the path of the repository has a line break in it"))
	}
	if lines[2] != "" {
		if _, err := r.run(ctx, input{env: []string{"GIT_LITERAL_PATHSPECS=0"}}, "check-ignore", "-q", "."); err == nil {
			return nil
		}
	}
	r.top, r.gitDir, r.prefix = filepath.FromSlash(lines[0]), filepath.FromSlash(lines[1]), lines[2]
	return nil
}

func (r *Repo) locateOrInit(ctx context.Context) error {
	if err := r.locate(ctx); err != nil || r.top != "" {
		return err
	}
	if _, err := r.git(ctx, "init", "-q"); err != nil {
		return err
	}
	if err := r.locate(ctx); err != nil || r.top != "" {
		return err
	}
	return errors.New("git init has made no repository")
}

// idle refuses a repository in which a commit would become part of something that the user has begun.
func (r *Repo) idle() error {
	for _, sign := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"} {
		if _, err := os.Stat(filepath.Join(r.gitDir, sign)); err == nil {
			return fmt.Errorf("the repository is in the middle of a merge, a rebase or the like (it has %s); finish that first", sign)
		}
	}
	return nil
}

// file is where a path is. Paths are as git has them: from the top, with slashes.
func (r *Repo) file(path string) string { return filepath.Join(r.top, filepath.FromSlash(path)) }

// absolute takes a name as a tool does: from the workspace.
func (r *Repo) absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.dir, name)
}

// names are paths as the workspace has them, in order.
func (r *Repo) names(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(path, r.prefix))
	}
	slices.Sort(names)
	return names
}

// own is a place for what this package keeps.
func (r *Repo) own(names ...string) string {
	return filepath.Join(append([]string{r.gitDir, "agentlog"}, names...)...)
}

type input struct {
	text string
	env  []string
}

func pathList(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return strings.Join(paths, "\x00") + "\x00"
}

func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, input{}, args...)
}

// run starts no hook, since no policy would have seen it.
func (r *Repo) run(ctx context.Context, in input, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	cmd := process.Command(ctx, cmp.Or(r.top, r.dir), r.secrets, append([]string{"git", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false"}, args...)...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool { // git sets these for its hooks, and they name another repository
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"}, name)
	})
	cmd.Env = slices.Concat(cmd.Env, []string{"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1"}, in.env)
	var out, complaint boundedBuffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(in.text), &out, &complaint
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("git %s: %.2000s (%w)", args[0], strings.TrimSpace(complaint.text.String()), err)
	}
	return out.text.String(), nil
}

type boundedBuffer struct{ text bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxGitOutput {
		return 0, fmt.Errorf("its output is longer than %d MiB", maxGitOutput>>20)
	}
	return b.text.Write(p)
}
