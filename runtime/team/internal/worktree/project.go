package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/realpath"
	"github.com/agentlog/agentlog/internal/sorting"
)

// project is the user's repository and checkout. Paths are as git has them: from the top, with slashes.
type project struct {
	dir             string // the workspace
	hidden, secrets []string

	top    string // empty while there is no repository
	gitDir string // of the user's checkout, which may itself be a linked worktree
	common string // the folder with the objects and refs
	prefix string // the path of dir: empty, or ending in a slash

	// noCommit is the id of a fixed, empty commit. It stands for the head of a branch that has no commit yet, since a
	// worktree needs one, and never becomes part of any history.
	noCommit string

	disabled        []string // settings that turn programs off
	requiredFilters []string // filters that are turned off, though files may not be stored without them
}

// locate finds the workspace's repository. It skips an outer repository that ignores the workspace, such as one of a
// home folder.
func (p *project) locate(ctx context.Context) error {
	if p.top != "" && exists(p.gitDir) {
		return nil
	}
	p.top = ""
	out, err := p.git(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-prefix")
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil
	}
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 5 {
		return cmp.Or(err, errors.New("the path of the repository has a line break in it"))
	}
	if lines[3] != "" {
		patterns := invocation{env: []string{"GIT_LITERAL_PATHSPECS=0"}}
		if _, err := p.run(ctx, patterns, "check-ignore", "-q", "."); err == nil {
			return nil
		}
	}
	if p.noCommit, err = p.hashNoCommit(ctx); err != nil {
		return err
	}
	p.top, p.gitDir, p.common = filepath.FromSlash(lines[0]), filepath.FromSlash(lines[1]), filepath.FromSlash(lines[2])
	if p.prefix = lines[3]; !filepath.IsAbs(p.common) {
		p.common = filepath.Join(p.dir, p.common)
	}
	return nil
}

func (p *project) locateOrInit(ctx context.Context) error {
	if err := p.locate(ctx); err != nil || p.top != "" {
		return err
	}
	if _, err := p.git(ctx, "init", "-q"); err != nil {
		return err
	}
	if err := p.locate(ctx); err != nil || p.top != "" {
		return err
	}
	return errors.New("git init has made no repository")
}

// hashNoCommit also stores the commit if it is given the flag -w.
func (p *project) hashNoCommit(ctx context.Context, flags ...string) (string, error) {
	hash := func(kind, content string) (string, error) {
		return p.line(ctx, invocation{stdin: content}, append([]string{"hash-object", "--stdin", "-t", kind}, flags...)...)
	}
	tree, err := hash("tree", "")
	if err != nil {
		return "", err
	}
	const nobody = "agentlog <agentlog@localhost> 0 +0000"
	return hash("commit", fmt.Sprintf("tree %s\nauthor %s\ncommitter %[2]s\n\nNo commit yet\n", tree, nobody))
}

// resolve returns the commit that a ref names, or nothing if there is no such ref.
func (p *project) resolve(ctx context.Context, ref string) (string, error) {
	return ignoreExit1(p.line(ctx, invocation{}, "rev-parse", "-q", "--verify", ref))
}

// head returns the commit that the user has checked out.
func (p *project) head(ctx context.Context) (string, error) {
	if head, err := p.resolve(ctx, "HEAD"); err != nil || head != "" {
		return head, err
	}
	return p.hashNoCommit(ctx, "-w")
}

// currentBranch returns the ref that the user has checked out, or "HEAD" if that is detached.
func (p *project) currentBranch(ctx context.Context) (string, error) {
	branch, err := ignoreExit1(p.line(ctx, invocation{}, "symbolic-ref", "-q", "HEAD"))
	return cmp.Or(branch, "HEAD"), err
}

func (p *project) isAncestor(ctx context.Context, older, newer string) bool {
	_, err := p.git(ctx, "merge-base", "--is-ancestor", older, newer)
	return err == nil || older == p.noCommit
}

// idle returns an error while a merge, rebase or similar operation is under way in the user's checkout.
func (p *project) idle() error {
	for _, sign := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"} {
		if exists(filepath.Join(p.gitDir, sign)) {
			return fmt.Errorf("the repository is in the middle of a merge, a rebase or the like (it has %s)", sign)
		}
	}
	return nil
}

// uncommitted returns git's two-letter status of each path that differs from the user's HEAD or is ignored, in the
// workspace and in any other paths. A folder, which ends in a slash, is ignored or is another repository.
func (p *project) uncommitted(ctx context.Context, others ...string) (map[string]string, error) {
	out, err := p.git(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=all",
		"--ignored=matching", "--ignore-submodules=all", "--", p.pathspec()}, others...)...)
	status := map[string]string{}
	for _, line := range split(out) {
		status[line[3:]] = line[:2]
	}
	return status, err
}

func (p *project) pathspec() string { return cmp.Or(p.prefix, ".") }

// hides reports whether a change to a path could change what a hidden name leads to. The file system may ignore case.
func (p *project) hides(path string) bool {
	file := strings.ToLower(under(p.top, path))
	return slices.ContainsFunc(p.hidden, func(hidden string) bool {
		hidden = strings.ToLower(hidden)
		return realpath.Within(file, hidden) || realpath.Within(hidden, file)
	})
}

// names returns the paths relative to the workspace, sorted.
func (p *project) names(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, strings.TrimPrefix(path, p.prefix))
	}
	sorting.Strings(names)
	return names
}
