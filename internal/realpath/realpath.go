// Package realpath resolves a path to its canonical form, even if the file does not exist yet.
package realpath

import (
	"os"
	"path/filepath"
)

// Of makes a path absolute, and follows the links in as much of it as exists.
func Of(path string) string {
	if !filepath.IsAbs(path) {
		// filepath.Abs would take ".." the wrong way if the current folder was entered through a link.
		here, _ := os.Getwd() // without a current folder, nothing can be opened by the path either
		path = here + string(filepath.Separator) + path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Of(parent), filepath.Base(path))
	}
	return path
}
