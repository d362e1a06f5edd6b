package boltfile

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// leadsTo reports whether a path leads to a file. It first asks for the inode alone, for the reason that
// [Writer.usable] gives.
func leadsTo(path string, file os.FileInfo) (bool, error) {
	var found unix.Statx_t
	want := file.Sys().(*syscall.Stat_t)
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &found)
	if err == nil && found.Ino == want.Ino && unix.Mkdev(found.Dev_major, found.Dev_minor) == want.Dev {
		return true, nil
	}
	now, err := os.Stat(path) // some containers forbid statx
	return err == nil && os.SameFile(now, file), err
}
