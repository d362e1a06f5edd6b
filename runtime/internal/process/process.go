// Package process runs the child processes of tools and teams: without credentials, and in a session that ends with them.
package process

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/agentlog/agentlog/internal/procmark"
)

// grace is how long a process has between being asked to end and being killed,
// and how long its children may hold its output open after it.
const grace = time.Second

// Command prepares argv to run in dir, in a session of its own and with no controlling terminal. It inherits the
// environment but for credentials and variables that hold one of secrets, and is marked with the origin of ctx. When ctx
// ends, so does the session. Wait for it with [Wait], or run a shell with [RunShell].
func Command(ctx context.Context, dir string, secrets []string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(withoutCredentials(cmd.Environ(), secrets), procmark.Of(ctx).Variables()...)
	cmd.WaitDelay = grace
	isolate(cmd)
	return cmd
}

// Wait waits for a started command, and then ends what is left of its session. It reports whether anything was.
func Wait(cmd *exec.Cmd) (leftovers bool, err error) {
	err = cmd.Wait()
	if errors.Is(err, exec.ErrWaitDelay) { // it succeeded, and a child kept its output open
		err = nil
	}
	return endSession(cmd.Process.Pid), err
}

// ErrNotStarted is in the error of a shell that has run no part of its command.
var ErrNotStarted = errors.New("the command was not started")
