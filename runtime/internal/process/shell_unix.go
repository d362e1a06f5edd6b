//go:build unix

package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/agentlog/agentlog/internal/procmark"
)

const (
	// awaitGo keeps a shell from running its command until it is marked and watched. If this process dies first, the
	// command never runs.
	awaitGo = `read _ <&3 || exit 125; exec "$@" 3<&-`
	// watch is the watcher's script. It passes the command's output on, and discards it once nobody listens, since a
	// broken pipe would end the command half done. The watcher's input ends when this process dies. It then ends
	// group $1 once the group's leader has ended, or the time is $2.
	watch = `{ cat || exec cat >/dev/null; } <&3 &
exec >/dev/null 3<&-
read _
while kill -0 $1 && [ $(date +%s) -lt $2 ]; do sleep 0.2; done
kill -TERM -$1 && sleep 1 && kill -KILL -$1`
)

// RunShell runs a shell that [Command] has prepared with ctx, and copies its output and errors to out. start starts it,
// as [exec.Cmd.Start] does. It reports whether the shell left anything running, which has been ended.
//
// If this process is killed, the command is not cut short: it goes on until it returns, or until the deadline of ctx.
func RunShell(ctx context.Context, shell *exec.Cmd, start func(*exec.Cmd) error, out io.Writer) (leftovers bool, err error) {
	w, err := startWatched(ctx, shell, start)
	if err != nil {
		return false, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(out, w.output) // it ends at the latest with the watcher
	}()
	awaitOutput := func() {
		select {
		case <-copied:
		case <-time.After(grace): // a child holds the output open
		}
	}
	err = shell.Wait()
	awaitOutput()
	leftovers = endSession(shell.Process.Pid)
	awaitOutput()
	w.kill()
	<-copied
	w.release()
	return leftovers, err
}

func startWatched(ctx context.Context, shell *exec.Cmd, start func(*exec.Cmd) error) (*watcher, error) {
	waits, goes, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer waits.Close()
	defer goes.Close()
	output, written, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	defer written.Close()
	shell.Args = append([]string{shell.Args[0], "-c", awaitGo, shell.Args[0]}, shell.Args...)
	shell.Stdout, shell.Stderr, shell.ExtraFiles = written, written, []*os.File{waits}
	if err := start(shell); err != nil {
		return nil, err
	}
	procmark.Of(ctx).Stamp(shell.Process.Pid)
	w, err := startWatcher(ctx, shell.Process.Pid, output)
	if err != nil {
		_ = goes.Close()
		_ = shell.Wait() // it gives up at once
		return nil, err
	}
	_, _ = goes.WriteString("\n") // if the shell has been ended already, Wait says so
	return w, nil
}

// watcher is the process that looks after a command if this one is killed.
type watcher struct {
	cmd    *exec.Cmd
	output io.Reader // the command's
}

func startWatcher(ctx context.Context, group int, output *os.File) (w *watcher, err error) {
	deadline, _ := ctx.Deadline()
	args := []string{"-c", watch, "sh", strconv.Itoa(group), strconv.FormatInt(deadline.Unix()+1, 10)}
	w = &watcher{cmd: exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", args...)}
	// The system's own programs come first, since the workspace may be on PATH and the watcher is not confined.
	w.cmd.Dir, w.cmd.Env = "/", []string{"PATH=/usr/bin:/bin:" + os.Getenv("PATH")}
	w.cmd.ExtraFiles, w.cmd.SysProcAttr = []*os.File{output}, &syscall.SysProcAttr{Setsid: true}
	if _, err = w.cmd.StdinPipe(); err != nil { // it stays open until Wait, or until this process dies
		return nil, err
	}
	if w.output, err = w.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return w, w.cmd.Start()
}

func (w *watcher) kill() { _ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL) } // it cannot be gone before release

func (w *watcher) release() { _ = w.cmd.Wait() } // it was killed
