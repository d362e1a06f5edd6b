package filelog

import (
	"cmp"
	"context"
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

// CheckPlace implements [logrpc.Service].
func (f *File) CheckPlace(ctx context.Context) error {
	err := f.betweenCommits(ctx, func() error { return nil })
	select {
	case <-f.Lost():
	case <-f.volume().db.Wedged():
	default:
		if !errors.Is(err, storage.ErrClosed) {
			return ctx.Err() // a commit that has failed in some other way does not make the file lost
		}
	}
	return err
}

// check returns nil while the file is still at its path, which costs two system calls. A temporary file has a nil
// monitor, which checks nothing.
func (m *monitor) check() error {
	if m == nil {
		return nil
	}
	var err error
	switch {
	case errors.Is(m.db.View(func(*bolt.Tx) error { return nil }), boltfile.ErrWedged):
		err = boltfile.ErrWedged
	case m.err == nil && m.db.AtItsPath():
		return nil
	case m.db.HasName():
		err = storage.Damaged("the file was moved away while it was open, so nothing more is recorded or started; " +
			"it is whole, so go on with it under its new name")
	default:
		err = storage.Damaged("the file was removed or replaced while it was open, so nothing more is recorded or started; %s", m.save())
	}
	if m.err == nil {
		close(m.lost)
	}
	m.err = FileError(m.Name, err)
	return m.err
}

// save copies the open file, or brings an earlier copy up to date. It returns the end of a message that says where the
// copy is.
func (m *monitor) save() string {
	var err error
	switch commit := m.db.LastCommit(); {
	case m.copy == "":
		m.copy, err = m.firstCopy()
	case commit != m.copied:
		err = m.db.CopyTo(m.copy, boltfile.Replace)
	}
	switch {
	case err == nil:
		m.copied = m.db.LastCommit()
		return "to go on, move this whole copy of it to that path: " + m.copy
	case m.copy != "":
		return fmt.Sprintf("its last events could not be saved (%v), but the others are in %s", err, m.copy)
	}
	return fmt.Sprintf("it could not be saved: %v", err)
}

// firstCopy saves the file in the user's state folder. It falls back on the temporary folder, since a service may have
// no home that it can write to.
func (m *monitor) firstCopy() (path string, err error) {
	state, err := userdir.State()
	if err == nil {
		if path, err = m.copyBelow(filepath.Join(state, "rescued")); err == nil {
			return path, nil
		}
	}
	path, tempErr := m.copyBelow(os.TempDir())
	if tempErr != nil {
		return "", cmp.Or(err, tempErr)
	}
	return path, nil
}

func (m *monitor) copyBelow(parent string) (string, error) {
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "agentlog-"+time.Now().Format(time.DateOnly)+"-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, filepath.Base(m.Path))
	if err := m.db.CopyTo(path, atomicfile.Publish); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return path, nil
}
