package process

import (
	"context"
	"fmt"
	"io"
	"os/exec"
)

// RunShell runs a shell that [Command] has prepared, and copies its output and errors to out. start starts it, as
// [exec.Cmd.Start] does. Nothing looks after the command if this process is killed.
func RunShell(_ context.Context, shell *exec.Cmd, start func(*exec.Cmd) error, out io.Writer) (leftovers bool, err error) {
	shell.Stdout, shell.Stderr = out, out
	if err := start(shell); err != nil {
		return false, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	return Wait(shell)
}
