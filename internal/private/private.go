// Package private writes files that only their owner may read, as befits anything that quotes a session.
package private

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Restrict takes an open file from everyone but its owner. It leaves a terminal, a pipe or a device as it is.
func Restrict(file *os.File) error {
	const others = 0o077
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode()&others == 0 || runtime.GOOS == "windows" {
		return err
	}
	if err := file.Chmod(info.Mode().Perm() &^ others); err != nil {
		return fmt.Errorf("other users could read it: %w", err)
	}
	return nil
}

// WriteFile is [os.WriteFile] with the mode 0600, also for a file that exists. It writes in place, so the path may be a
// link, a pipe or /dev/stdout. A file that cannot be restricted keeps its content.
func WriteFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(overwrite(file, data), file.Close())
}

func overwrite(file *os.File, data []byte) error {
	info, err := file.Stat()
	if err == nil {
		err = Restrict(file)
	}
	if err == nil && info.Mode().IsRegular() {
		err = file.Truncate(0)
	}
	if err == nil {
		_, err = file.Write(data)
	}
	return err
}

// Replace gives a path a new private file. A reader or a crash finds all of the old content or all of the new.
func Replace(path string, data []byte) error {
	temp, err := CreateTemp(path)
	if err != nil {
		return err
	}
	defer temp.Discard()
	if _, err := temp.Write(data); err != nil {
		return err
	}
	return temp.Replace()
}

// Temp is a private file that takes its name only once it is whole and on disk.
type Temp struct {
	*os.File
	path string
}

// CreateTemp starts a file that is to be named path. The caller must defer Discard.
func CreateTemp(path string) (*Temp, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err)) // the temporary name would only confuse
	}
	return &Temp{file, path}, nil
}

// Discard removes the file, unless it has taken its name.
func (t *Temp) Discard() {
	_, _ = t.Close(), os.Remove(t.Name()) // both fail if it has
}

// Replace gives the file its name, in the place of any other.
func (t *Temp) Replace() error {
	if err := errors.Join(t.Sync(), t.Close()); err != nil {
		return err
	}
	if err := os.Rename(t.Name(), t.path); err != nil {
		return err
	}
	return SyncFolder(t.path)
}

// Publish gives the file its name, or fails with [fs.ErrExist].
func (t *Temp) Publish() error {
	if err := errors.Join(t.Sync(), t.Close()); err != nil {
		return err
	}
	return Publish(t.Name(), t.path)
}

// Publish gives a synced file the name path, or fails with [fs.ErrExist].
// It prefers a link, which unlike a rename never replaces a file that another process made meanwhile.
func Publish(temp, path string) error {
	if os.Link(temp, path) == nil {
		_ = os.Remove(temp) // the file is in place all the same
		return SyncFolder(path)
	}
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	if err := os.Rename(temp, path); err != nil { // the file system has no hard links
		return err
	}
	return SyncFolder(path)
}

// SyncFolder makes a file's name durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a folder
		return nil
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
