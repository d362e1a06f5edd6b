//go:build linux || darwin

package boltfile

import (
	"errors"
	"os"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

func unlock(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

// copyOwner gives a file the owner of another, so that a service can still use a log that root has rewritten.
func copyOwner(file *os.File, other os.FileInfo) error {
	owner := other.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}

func hasLinks(info os.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 0 }

// openChecked opens a file for writing. It takes the lock itself, because bbolt trusts the freelist while it opens a
// file, so that must be checked first. A process that is locked out has spent only a few system calls.
func openChecked(path string) (*bolt.DB, *os.File, error) {
	file, err := openFile(path, os.O_RDWR)
	if err != nil {
		return nil, nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = bolterrors.ErrTimeout
	} else if err == nil {
		err = checkUnlessNoted(file)
	}
	if err != nil {
		_, _ = unlock(file), file.Close()
		return nil, nil, err
	}
	db, err := openBolt(file, os.O_RDWR)
	return db, file, err
}
