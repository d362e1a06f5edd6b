package boltfile

import (
	"errors"
	"os"
	"sync"

	bolt "go.etcd.io/bbolt"
)

// ErrStale means that since a [Snapshot] was opened, its file has been written to, replaced or removed.
var ErrStale = errors.New("the file has changed")

// Snapshot reads a file as it was when opened, and holds no lock, so that a reader that is slow, stalled or
// suspended never keeps a writer out.
//
// That is safe because bbolt copies on write: a page of one commit is not reused until after the next commit. So what
// was read is valid if no commit has followed by the end of the read.
type Snapshot struct {
	Opened

	db   *bolt.DB
	file *os.File

	viewing sync.RWMutex // held to view, and to close
	// A fault at the start of a transaction leaves bbolt's locks held for good. So those are taken only under
	// entering, and never once the DB is wedged.
	entering sync.Mutex
	wedged   bool
}

// OpenSnapshot fails at once, with bbolt's ErrTimeout, if a writer has the file.
func OpenSnapshot(path string) (*Snapshot, error) {
	db, file, err := open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	opened, err := inspect(file)
	if err := errors.Join(err, unlock(file)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Snapshot{Opened: opened, db: db, file: file}, nil
}

// Close waits for views to end.
func (s *Snapshot) Close() error {
	s.viewing.Lock()
	defer s.viewing.Unlock()
	if s.wedged {
		return s.file.Close() // the memory map is lost
	}
	return s.db.Close()
}

// View runs read under [Guard]. If it returns [ErrStale], whatever read saw must be thrown away.
func (s *Snapshot) View(read func(*bolt.Tx) error) error {
	s.viewing.RLock()
	defer s.viewing.RUnlock()
	err := s.viewIfCurrent(read)
	if stale := s.viewIfCurrent(func(*bolt.Tx) error { return nil }); stale != nil {
		return stale
	}
	return err
}

func (s *Snapshot) viewIfCurrent(read func(*bolt.Tx) error) error {
	if s.changed() {
		return ErrStale
	}
	var tx *bolt.Tx
	err := s.enter(func() (err error) {
		tx, err = s.db.Begin(false)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = s.enter(tx.Rollback) }() // it has nothing to undo
	if tx.ID() != s.commit {
		return ErrStale
	}
	return Guard(func() error { return read(tx) })
}

// changed detects changes that bypass bbolt, such as by cp, mv or rm.
func (s *Snapshot) changed() bool {
	now, err := os.Stat(s.file.Name())
	return err != nil || !os.SameFile(now, s.info) || now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())
}

// enter runs a step that takes bbolt's locks.
func (s *Snapshot) enter(step func() error) error {
	s.entering.Lock()
	defer s.entering.Unlock()
	if s.wedged {
		return ErrStale
	}
	err := Guard(step)
	_, s.wedged = errors.AsType[Damage](err)
	if s.wedged {
		return ErrStale
	}
	return err
}
