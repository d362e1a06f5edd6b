// Package sandbox confines a command with Landlock. The command may write only in its workspace, a temporary folder and
// the usual build caches, and may not read the user's credentials or agentlog's own files. The network stays open.
//
// Landlock can only allow, and what it allows in a folder holds for all that is below. So a folder that has something to
// keep back is not allowed as a whole: each of its other entries is.
package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/peek"
	"github.com/agentlog/agentlog/internal/realpath"
)

// maxEntries bounds the entries of one folder that are allowed one by one. Any more stay closed.
const maxEntries = 20_000

// Config is what one workspace's commands may reach. All of its paths are absolute.
type Config struct {
	// Workspace is the folder that the commands work in, with no links in its path.
	Workspace string
	// Protect is kept from commands, unless it is inside the workspace, where Landlock cannot protect it.
	Protect []string
	// Read and Write widen the sandbox.
	Read, Write []string
}

// Sandbox is the places that commands may reach. It is safe for concurrent use.
type Sandbox struct {
	Config
	homes  []string
	caches []cache
	// Links are followed once, when the sandbox is made, so that no command can redirect a later one's rights.
	read, write []string
}

// New works out what the commands of a workspace may reach. It changes nothing.
func New(c Config) *Sandbox {
	s := &Sandbox{Config: c, homes: homes()}
	s.caches = caches(s.homes)
	read, write := checkout(c.Workspace, s.homes)
	read, write = append(read, sharedMemory), append(write, c.Write...)
	// Where shared memory is in use for ordinary files, it is a folder like any other.
	inUse := func(path string) bool { return realpath.Within(path, sharedMemory) }
	if !slices.ContainsFunc(slices.Concat(c.Protect, s.homes, []string{c.Workspace, os.TempDir()}), inUse) {
		write = append(write, sharedMemory)
	}
	for _, cache := range s.caches {
		write = append(write, cache.path)
	}
	s.write = append(s.resolveOutside(write, []string{c.Workspace}), c.Workspace)
	s.read = s.resolveOutside(slices.Concat(read, c.Read, toolchains(s.homes)), s.write)
	return s
}

// resolveOutside follows the links in paths. It leaves out those that lie in a writable folder, which are open anyway,
// and which an earlier command may have replaced with a link to somewhere else.
func (s *Sandbox) resolveOutside(paths, writable []string) (resolved []string) {
	for _, path := range paths {
		inside := false
		for part := path; !inside && filepath.Dir(part) != part; part = filepath.Dir(part) {
			inside = withinAny(realpath.Of(filepath.Dir(part)), writable)
		}
		// The hidden entries of a home are closed even in a workspace.
		hidden := func(home string) bool {
			return realpath.Within(home, s.Workspace) && strings.HasPrefix(path, home+string(filepath.Separator)+".")
		}
		if !inside || slices.ContainsFunc(s.homes, hidden) {
			resolved = append(resolved, realpath.Of(path))
		}
	}
	return resolved
}

// Hidden returns a test for whether a file in the workspace is one of the user's own that commands may not read. There
// are such files only if the workspace takes in the home folder. The test takes a path with no links in it, and goes by
// the folders as they are now, so it is for one call of a tool.
func (s *Sandbox) Hidden() func(path string) bool {
	if !slices.ContainsFunc(s.homes, func(home string) bool { return realpath.Within(home, s.Workspace) }) {
		return func(string) bool { return false }
	}
	closed := s.closed(nil)
	return func(path string) bool {
		// Of the places that lead to the file, the nearest decides.
		for ; realpath.Within(path, s.Workspace) && !slices.Contains(s.read, path) && !slices.Contains(s.write, path); path = filepath.Dir(path) {
			if slices.Contains(closed, path) {
				return true
			}
		}
		return false
	}
}

// rights are the files and folders to allow, each with all that is below it.
type rights struct{ read, write []string }

// rights looks at the folders again for each command, since credentials and other files come and go.
func (s *Sandbox) rights(protect []string) (r rights) {
	for _, cache := range s.caches {
		cache.make()
	}
	closed := s.closed(protect)
	for _, path := range append([]string{"/"}, s.read...) {
		r.read = append(r.read, around(path, closed)...)
	}
	for _, path := range s.write {
		r.write = append(r.write, around(path, closed)...)
	}
	return r
}

// closed returns the places that are kept from commands, even if a folder above them is allowed.
func (s *Sandbox) closed(protect []string) (closed []string) {
	inWorkspace := func(path string) bool { return realpath.Within(path, s.Workspace) }
	for _, path := range slices.Concat(s.Protect, protect, credentials(s.homes, s.Workspace)) {
		// To keep back a file of the workspace, nothing new could be made beside it. That price is paid only in a home.
		if path = realpath.Of(path); !inWorkspace(path) || slices.ContainsFunc(s.homes, inWorkspace) {
			closed = append(closed, path)
		}
	}
	for _, path := range OwnFolders() {
		closed = append(closed, realpath.Of(path))
	}
	return closed
}

// around returns path if nothing below it is closed, and otherwise those of its entries that lead to nothing closed.
// A link is left out: what it leads to is allowed, or not, under its own name.
func around(path string, closed []string) (open []string) {
	below := slices.DeleteFunc(slices.Clone(closed), func(other string) bool { return other == path || !realpath.Within(other, path) })
	if info, err := os.Lstat(path); err != nil || info.Mode()&os.ModeSymlink != 0 {
		return nil
	}
	if len(below) == 0 {
		return []string{path}
	}
	for _, entry := range entries(path) {
		if !slices.Contains(below, entry) {
			open = append(open, around(entry, below)...)
		}
	}
	return open
}

// entries returns the paths in a folder, or none if it cannot be read.
func entries(folder string) (paths []string) {
	for _, entry := range peek.Folder(folder, maxEntries) {
		paths = append(paths, filepath.Join(folder, entry.Name()))
	}
	return paths
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return realpath.Within(path, folder) })
}
