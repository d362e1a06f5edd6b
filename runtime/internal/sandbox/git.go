package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/realpath"
)

// checkout returns the checkout and the repository that a workspace is part of, and what git commit writes there. That
// matters for a linked worktree, a submodule or a subfolder. A home folder that is a checkout is no project's.
func checkout(workspace string, homes []string) (read, write []string) {
	for top := workspace; filepath.Dir(top) != top && !slices.Contains(homes, top); top = filepath.Dir(top) {
		dotGit := filepath.Join(top, ".git")
		if info, err := os.Lstat(dotGit); err == nil && info.IsDir() {
			return []string{top}, []string{dotGit}
		}
		// A command can rewrite the .git file, so the folder that it names must name this worktree in turn.
		own := pathIn(dotGit)
		if filepath.Base(filepath.Dir(own)) == "worktrees" && pathIn(filepath.Join(own, "gitdir")) == dotGit {
			repository := filepath.Dir(filepath.Dir(own))
			return []string{top, repository}, append(under(repository, []string{"objects", "refs", "logs", "reftable"}), own)
		}
	}
	return nil, nil
}

// pathIn returns the path that one of git's files holds, or nothing.
func pathIn(file string) string {
	const maxSize = 4096
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return ""
	}
	text, _ := os.ReadFile(file)
	path := strings.TrimSpace(strings.TrimPrefix(string(text), "gitdir:"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	return realpath.Of(path)
}
