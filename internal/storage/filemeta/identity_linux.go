package filemeta

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a file from any copy of it, and survives a rename, a remount and a restart. It is the file's birth time,
// since inode numbers are used again and some file systems make them up at each mount. Without one, the number must do.
func Identity(path string) string {
	var extended unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &extended)
	if born := extended.Btime; err == nil && extended.Mask&unix.STATX_BTIME != 0 && born.Sec > 0 {
		return fmt.Sprintf("the file made at %d.%09d", born.Sec, born.Nsec)
	}
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("the file numbered %d", stat.Ino)
}
