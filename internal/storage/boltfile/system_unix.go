//go:build linux || darwin

package boltfile

import (
	"os"
	"syscall"
)

func unlock(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

// copyOwner gives a file the owner of another, so that a service can still use a log that root has rewritten.
func copyOwner(file *os.File, other os.FileInfo) error {
	owner := other.Sys().(*syscall.Stat_t)
	return file.Chown(int(owner.Uid), int(owner.Gid))
}

func hasLinks(info os.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 0 }
