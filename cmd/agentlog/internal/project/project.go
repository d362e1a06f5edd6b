package project

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/agentlog/agentlog/internal/userdir"
)

// Project is a folder and everything below it, except for other projects.
type Project struct {
	// Root is the real path of the folder.
	Root string
	// Log is the path of the project's log, which may not exist yet.
	Log string

	stored metadata // zero if the project is not on record
}

// Find returns the project that the folder dir is in, and creates nothing. Its root is the nearest folder, from dir
// upwards, that has a log already or is the top of a git checkout. If there is none, dir is the root.
//
// A folder in which sessions have run keeps their log even if it later becomes a checkout, since an agent can run git
// init.
func Find(dir string) (*Project, error) {
	known, dir, err := knownProjects(dir)
	if err != nil {
		return nil, err
	}
	checkout := ""
	for _, at := range candidates(dir) {
		if p := lookUp(known, at); p != nil && p.HasLog() {
			if checkout == "" || p.hasRunIn(checkout) {
				return p, nil
			}
			break
		}
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil && checkout == "" {
			checkout = at
		}
	}
	return rootedAt(known, cmp.Or(checkout, dir))
}

// candidates returns dir and the folders above it that may be its project's root, the nearest first.
func candidates(dir string) []string {
	shared, folders := sharedFolders(), []string{dir}
	for !slices.Contains(shared, dir) && dir != filepath.Dir(dir) {
		if dir = filepath.Dir(dir); !slices.Contains(shared, dir) {
			folders = append(folders, dir)
		}
	}
	return folders
}

// At returns the project whose root is dir, even if that lies inside another project. It creates nothing.
func At(dir string) (*Project, error) {
	known, dir, err := knownProjects(dir)
	if err != nil {
		return nil, err
	}
	return rootedAt(known, dir)
}

func rootedAt(known []*Project, root string) (*Project, error) {
	if p := lookUp(known, root); p != nil {
		return p, nil
	}
	return newProject(root)
}

// HasLog reports whether the log exists. If that cannot be told it reports true, and opening the log will give the
// reason.
func (p *Project) HasLog() bool {
	_, err := os.Lstat(p.Log)
	return !os.IsNotExist(err)
}

// knownProjects returns the projects that are on record, and the real path of dir.
func knownProjects(dir string) (known []*Project, resolved string, err error) {
	if resolved, err = RealPath(dir); err != nil {
		return nil, "", err
	}
	known, err = All()
	return known, resolved, err
}

// RealPath makes the path of something that exists absolute, and follows its links.
func RealPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", fmt.Errorf("the current folder cannot be found: %w", err)
		}
		// filepath.Join would take ".." the wrong way if the current folder was entered through a link.
		path = here + string(filepath.Separator) + path
	}
	return filepath.EvalSymlinks(path)
}

// lookUp finds the project whose root is dir. It prefers the folder's identity to its path, so that a project keeps its
// log when it is renamed. The path finds a folder that was recreated in the same place, as by cloning again.
func lookUp(known []*Project, dir string) *Project {
	id := identity(dir)
	i := slices.IndexFunc(known, func(p *Project) bool { return id != "" && p.stored.Identity == id })
	if i < 0 {
		i = slices.IndexFunc(known, func(p *Project) bool { return p.stored.Root == dir })
	}
	if i < 0 {
		return nil
	}
	return &Project{Root: dir, Log: known[i].Log, stored: known[i].stored}
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// newProject names the log of a project that is not on record. The name is derived from the folder, so two first runs
// at the same time agree on it.
func newProject(root string) (*Project, error) {
	dir, err := projectsDir()
	if err != nil {
		return nil, err
	}
	hash := sha256.Sum256([]byte(root + "\x00" + identity(root)))
	name := fmt.Sprintf("%.32s_%.6x", unsafeInName.ReplaceAllString(filepath.Base(root), "_"), hash)
	return &Project{Root: root, Log: filepath.Join(dir, name, logName)}, nil
}

// sharedFolders returns the folders that hold unrelated projects. Such a folder is a project only for a command that is
// run directly in it. Otherwise one run in the home folder would give every folder below it the same log.
func sharedFolders() (shared []string) {
	home, _ := userdir.Home() // without one, the state folder has been named in another way
	for _, dir := range []string{home, os.TempDir()} {
		if dir, err := filepath.EvalSymlinks(dir); err == nil {
			shared = append(shared, dir)
		}
	}
	return append(shared, string(filepath.Separator))
}
