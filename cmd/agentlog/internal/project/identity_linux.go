package project

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity names a folder in a way that survives a rename, or is empty if the file system cannot. An inode number
// alone would not do, since the next folder that is made may get that of a deleted one. An image may give all its files
// a birth time of zero.
func identity(dir string) string {
	const wanted = unix.STATX_INO | unix.STATX_BTIME
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, wanted, &stat) != nil || stat.Mask&wanted != wanted || stat.Btime.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
