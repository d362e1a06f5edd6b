package console

import (
	"os"

	"golang.org/x/sys/unix"
)

func discardTyped(terminal *os.File) {
	// This fails only if the terminal has gone.
	_ = unix.IoctlSetPointerInt(int(terminal.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
}
