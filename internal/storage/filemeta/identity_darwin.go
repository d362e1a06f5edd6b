package filemeta

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity tells a file from any copy of it, and survives a rename and a restart. It is the inode number, which APFS
// never uses again. A copy may be given its original's birth time.
func Identity(path string) string {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return ""
	}
	return fmt.Sprintf("the file numbered %d", stat.Ino)
}
