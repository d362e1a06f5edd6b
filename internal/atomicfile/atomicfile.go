// Package atomicfile writes a file so that a reader or a crash finds all of the old content or all of the new. It
// writes a temporary file in the same folder, syncs it, renames it, and syncs the folder. Only the owner may read the
// new file.
//
// [Write] does all of that for bytes in memory, and [Create] for content that is streamed. [Replace] and [Publish] are
// the last two steps alone, for a temporary file that the caller has made and synced.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file at path with one that holds data.
func Write(path string, data []byte) error {
	file, err := Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Replace()
}

// File is a temporary file that gets its final name only when it is complete and on disk.
type File struct {
	*os.File
	path string
}

// Create starts a file that is to be named path. The caller must defer Discard.
func Create(path string) (*File, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err)) // the temporary name would only confuse
	}
	return &File{file, path}, nil
}

// Discard removes the temporary file. It does nothing after Replace or Publish has succeeded.
func (f *File) Discard() {
	_, _ = f.Close(), os.Remove(f.Name()) // both fail once the file has its final name
}

// Replace syncs and closes the file, and gives it its final name, in the place of any other file.
func (f *File) Replace() error { return f.finish(Replace) }

// Publish is like Replace, but fails with [fs.ErrExist] if the name is taken.
func (f *File) Publish() error { return f.finish(Publish) }

func (f *File) finish(rename func(temp, path string) error) error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return rename(f.Name(), f.path)
}

// Replace durably renames a synced file to path, in the place of any other file.
func Replace(temp, path string) error {
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return SyncFolder(path)
}

// Publish is like [Replace], but fails with [fs.ErrExist] if the name is taken. It prefers a hard link, which, unlike a
// rename, never replaces a file that another process has made meanwhile.
func Publish(temp, path string) error {
	if os.Link(temp, path) == nil {
		_ = os.Remove(temp) // the file is in place even if this fails
		return SyncFolder(path)
	}
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	return Replace(temp, path) // the file system has no hard links
}

// SyncFolder syncs the folder that holds path, which makes the file's name durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
