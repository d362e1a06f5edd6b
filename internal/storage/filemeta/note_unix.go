//go:build linux || darwin

package filemeta

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	noteAttribute   = "user.agentlog.latest"
	closedAttribute = "user.agentlog.closed"
	maxNote         = 2048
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

// SetClosedState notes, in another extended attribute, the state in which a writer leaves a file.
func SetClosedState(file *os.File, state []byte) {
	_ = unix.Fsetxattr(int(file.Fd()), closedAttribute, state, 0) // without it, the next writer only takes longer to open
}

// TakeClosedState removes and returns what [SetClosedState] left on a file, or returns nil. Removing it also leaves the
// room in the inode to [SetNote].
func TakeClosedState(file *os.File) []byte {
	state := make([]byte, maxNote)
	size, err := unix.Fgetxattr(int(file.Fd()), closedAttribute, state)
	if err != nil || unix.Fremovexattr(int(file.Fd()), closedAttribute) != nil {
		return nil
	}
	return state[:size]
}
