package filelog

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/userdir"
)

// monitorInterval is how often an idle writer checks its file. A removed file lasts only as long as the process, so it
// must be saved without waiting for a long tool call to end.
const monitorInterval = time.Second

// monitor notices that a writer's file has been removed, moved, replaced or overwritten, and saves what can be saved.
// Only the committer uses it, between commits.
type monitor struct {
	storage.Location
	db *boltfile.Writer
	// polls is false for a writer that has the file for one short turn, and so checks only after its commits.
	polls bool
	lost  chan struct{} // closed when err is first set
	err   error

	copy   string // the path of the saved copy, once there is one
	copied int64  // the last commit that the copy has
}

// Lost returns a channel that is closed once the monitor finds the file gone. eventlog.File.Lost documents it.
func (f *File) Lost() <-chan struct{} {
	if f.monitor == nil {
		return nil
	}
	return f.monitor.lost
}

// check returns nil while the file is still at its path, which costs two calls of stat. A temporary file has a nil
// monitor, which checks nothing.
func (k *monitor) check() error {
	if k == nil {
		return nil
	}
	var err error
	switch {
	case errors.Is(k.db.View(func(*bolt.Tx) error { return nil }), boltfile.ErrWedged):
		err = boltfile.ErrWedged
	case k.err == nil && k.db.AtItsPath():
		return nil
	case k.db.HasName():
		err = storage.Damaged("the file was moved away while it was open, so nothing more is recorded or started; " +
			"it is whole, so go on with it under its new name")
	default:
		err = storage.Damaged("the file was removed or replaced while it was open, so nothing more is recorded or started; %s", k.save())
	}
	if k.err == nil {
		close(k.lost)
	}
	k.err = FileError(k.Name, err)
	return k.err
}

// save copies the open file, or brings an earlier copy up to date. It returns the end of a message that says where the
// copy is.
func (k *monitor) save() string {
	var err error
	switch commit := k.db.LastCommit(); {
	case k.copy == "":
		k.copy, err = k.firstCopy()
	case commit != k.copied:
		err = k.db.CopyTo(k.copy, boltfile.Replace)
	}
	switch {
	case err == nil:
		k.copied = k.db.LastCommit()
		return "to go on, move this whole copy of it to that path: " + k.copy
	case k.copy != "":
		return fmt.Sprintf("its last events could not be saved (%v), but the others are in %s", err, k.copy)
	}
	return fmt.Sprintf("it could not be saved: %v", err)
}

// firstCopy saves the file in the user's state folder. It falls back on the temporary folder, since a service may have
// no home that it can write to.
func (k *monitor) firstCopy() (path string, err error) {
	state, err := userdir.State()
	if err == nil {
		if path, err = k.copyBelow(filepath.Join(state, "rescued")); err == nil {
			return path, nil
		}
	}
	path, tempErr := k.copyBelow(os.TempDir())
	if tempErr != nil {
		return "", cmp.Or(err, tempErr)
	}
	return path, nil
}

func (k *monitor) copyBelow(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "agentlog-"+time.Now().Format(time.DateOnly)+"-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(k.Path))
	if err := k.db.CopyTo(path, atomicfile.Publish); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return path, nil
}
