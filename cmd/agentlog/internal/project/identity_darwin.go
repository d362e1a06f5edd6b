package project

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity names a folder in a way that survives a rename, or is empty if the file system cannot.
func identity(dir string) string {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil || stat.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d@%d.%09d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
