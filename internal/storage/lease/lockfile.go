package lease

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A slot is a range of the lock file, chosen by the hash of a name. A lock begins at the start of its slot, and its
// length is the id of its process, since the kernel does not say who has a lock of this kind.
type slot int64

const (
	slotSize = 1 << 23 // more than any process id
	slots    = 1<<40 - 1

	// presence is locked, shared, by every process that has joined.
	presence slot = 0
)

func sessionSlot(session string) slot { return slotOf("session " + session) }

func agentSlot(agent string) slot { return slotOf("agent " + agent) }

func slotOf(name string) slot {
	sum := sha256.Sum256([]byte(name))
	return slot(1 + binary.BigEndian.Uint64(sum[:])%(slots-1))
}

var errLocked = errors.New("another process has the lock")

// lockFile is the file that carries the locks. It is there only while a process uses it, or after one was killed.
type lockFile struct{ *os.File }

func lockPath(log string) string {
	return filepath.Join(filepath.Dir(log), "."+filepath.Base(log)+".lock")
}

// joinLockFile opens or creates the lock file of a log, and locks its presence slot.
func joinLockFile(log string) (f *lockFile, err error) {
	const tries, pause = 2000, time.Millisecond
	for range tries {
		if f, err = openLockFile(log); err != nil {
			return nil, err
		}
		// The last process to leave may be removing the file just now.
		if err = f.lock(presence, shared); err == nil && !f.atItsPath() {
			err = errLocked
		}
		if err == nil {
			return f, nil
		}
		if _ = f.Close(); !errors.Is(err, errLocked) {
			break
		}
		time.Sleep(pause)
	}
	return nil, &fs.PathError{Op: "lock", Path: lockPath(log), Err: err}
}

// leave releases all locks, and removes the file unless another process has joined.
func (f *lockFile) leave() {
	// Unlocking comes first, so that of two processes that leave together, at least one gets the exclusive lock.
	if f.lock(presence, unlocked) == nil && f.lock(presence, exclusive) == nil && f.atItsPath() {
		_ = os.Remove(f.Name()) // a file that stays does no harm
	}
	f.unlockAll() // a child that has been forked, and has not yet run its program, would keep the locks
	_ = f.Close()
}

func (f *lockFile) atItsPath() bool {
	open, _ := f.Stat()
	named, _ := os.Lstat(f.Name())
	return os.SameFile(open, named)
}
