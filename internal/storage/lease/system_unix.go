//go:build linux || darwin

package lease

import (
	"errors"
	"os"
	"syscall"
)

type lockKind int16

const (
	shared    lockKind = syscall.F_RDLCK
	exclusive lockKind = syscall.F_WRLCK
	unlocked  lockKind = syscall.F_UNLCK
)

func openLockFile(log string) (*lockFile, error) {
	info, err := os.Stat(log)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(lockPath(log), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, info.Mode().Perm())
	if err != nil {
		return nil, err
	}
	// Root gives the file to the log's owner, unless it may be a link to some other file.
	if made, err := file.Stat(); err == nil && os.Geteuid() == 0 && made.Size() == 0 && made.Sys().(*syscall.Stat_t).Nlink == 1 {
		owner := info.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // failing that, root at least can use it
	}
	return &lockFile{file}, nil
}

func peekLockFile(log string) (*lockFile, error) {
	file, err := os.OpenFile(lockPath(log), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	return &lockFile{file}, err
}

// lock never waits. Its locks belong to the open file and not to the process, so they hold between two logs in one
// process, and are not lost when a tool opens and closes the lock file.
func (f *lockFile) lock(s slot, kind lockKind) error {
	lock := syscall.Flock_t{Type: int16(kind), Start: int64(s) * slotSize, Len: int64(os.Getpid())}
	err := syscall.FcntlFlock(f.Fd(), setLock, &lock)
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
		return errLocked
	}
	return err
}

func (f *lockFile) unlockAll() {
	_ = syscall.FcntlFlock(f.Fd(), setLock, &syscall.Flock_t{Type: int16(unlocked)}) // closing the file does it too
}

// holder reports whether a slot is locked through another open file, and by which process.
func (f *lockFile) holder(s slot) (pid int, locked bool) {
	lock := syscall.Flock_t{Type: int16(exclusive), Start: int64(s) * slotSize, Len: 1}
	if syscall.FcntlFlock(f.Fd(), getLock, &lock) != nil || lockKind(lock.Type) == unlocked {
		return 0, false
	}
	return int(lock.Len), true
}
