//go:build linux || darwin

package filemeta

import "golang.org/x/sys/unix"

const (
	noteAttribute = "user.agentlog.latest"
	maxNote       = 2048
)

// Note returns what [SetNote] left on a file, or nil. A note stays when the file's content is overwritten.
func Note(path string) []byte {
	note := make([]byte, maxNote)
	size, err := unix.Getxattr(path, noteAttribute, note)
	if err != nil {
		return nil
	}
	return note[:size]
}

// SetNote puts a note in an extended attribute of a file.
func SetNote(path string, note []byte) {
	_ = unix.Setxattr(path, noteAttribute, note, 0) // not every file system has them, and a log works without
}
