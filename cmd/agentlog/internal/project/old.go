package project

import (
	"path/filepath"
	"slices"
)

// oldName is what the default log was called while it was kept in the current folder.
const oldName = "agentlog.db"

// OldLogPaths returns the places where an old default log may be, from dir up to the project's root. It leaves out
// those that were given to [Project.Leave].
func (p *Project) OldLogPaths(dir string) (paths []string) {
	dir, err := RealPath(dir)
	if err != nil {
		return nil
	}
	for ; ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, oldName)
		if fromRoot, _ := filepath.Rel(p.Root, path); !slices.Contains(p.stored.Left, fromRoot) {
			paths = append(paths, path)
		}
		if dir == p.Root || dir == filepath.Dir(dir) {
			return paths
		}
	}
}

// Leave records that the file at path, whose folder is given by its real path, is not to become the project's log.
func (p *Project) Leave(path string) error {
	fromRoot, err := filepath.Rel(p.Root, path)
	if err != nil || slices.Contains(p.stored.Left, fromRoot) {
		return err
	}
	n := p.stored
	n.Left = append(slices.Clone(n.Left), fromRoot)
	return p.save(n)
}
