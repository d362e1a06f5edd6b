package worktree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/realpath"
)

func under(dir, path string) string { return filepath.Join(dir, filepath.FromSlash(path)) }

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// isFile reports whether git could store a file: it is a regular file or a link, and no link leads to its folder.
func isFile(file string) bool {
	info, err := os.Lstat(file)
	return err == nil && info.Mode().Type()&^fs.ModeSymlink == 0 && realpath.Of(filepath.Dir(file)) == filepath.Dir(file)
}

// replace writes a file in one step, in place of any link that has its name.
func replace(file string, content []byte, mode fs.FileMode) error {
	temp, err := atomicfile.Create(file)
	if err != nil {
		return err
	}
	defer temp.Discard()
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(mode)); err != nil {
		return err
	}
	return temp.Replace()
}

// removeAll also removes read-only folders, such as those of a Go module cache.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(file, 0o700) // the removal below reports what this could not help
		}
		return nil
	})
	return os.RemoveAll(dir)
}
