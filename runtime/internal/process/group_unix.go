//go:build unix

package process

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// isolate gives the command a session, not only a group, so that it cannot open the terminal to prompt.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		if !signal(cmd.Process.Pid, syscall.SIGTERM) {
			return os.ErrProcessDone
		}
		return nil
	}
}

const (
	// announce has a command tell the watcher of itself, so that it never runs unwatched.
	announce = `echo $$ >&3; exec "$@" 3>&-`
	// orphanWatch reads until this process is gone. It then gives the group until its leader ends, or $1 fifths of a second.
	orphanWatch = `read group || exit; read _; n=$1; while [ $n -gt 0 ] && kill -0 $group; do sleep 0.2; n=$((n-1)); done
kill -TERM -$group && sleep 1 && kill -KILL -$group`
)

// Watch has the group of a shell, which is yet to be started, ended even if this process is killed: once the shell has, or after limit.
// Call release after [Wait]. If no watcher can be started, the shell runs without one.
func Watch(shell *exec.Cmd, limit time.Duration) (release func()) {
	heard, alive, err := os.Pipe()
	if err != nil {
		return func() {}
	}
	defer heard.Close()
	ctx, cancel := context.WithCancel(context.Background())
	watcher := exec.CommandContext(ctx, "/bin/sh", "-c", orphanWatch, "sh", strconv.FormatInt(int64(limit/(time.Second/5)), 10))
	watcher.Dir, watcher.Env, watcher.Stdin, watcher.SysProcAttr = "/", []string{"PATH=" + os.Getenv("PATH")}, heard, &syscall.SysProcAttr{Setsid: true}
	if watcher.Start() == nil {
		shell.Args, shell.ExtraFiles = append([]string{shell.Args[0], "-c", announce, shell.Args[0]}, shell.Args...), []*os.File{alive}
	}
	return func() {
		cancel()
		_ = watcher.Wait() // it was killed
		_ = alive.Close()  // only now, since the watcher would take that for our death
	}
}

func endSession(session int) (found bool) {
	if !signal(session, syscall.SIGTERM) {
		return false
	}
	// They are not our children, so they cannot be waited for.
	for deadline := time.Now().Add(grace); time.Now().Before(deadline) && !onlyZombies(session); time.Sleep(grace / 100) {
		if !signal(session, 0) {
			return true
		}
	}
	signal(session, syscall.SIGKILL)
	return true
}

// onlyZombies reports whether all that is left of a session has ended and waits for init, which in a container may never come.
// It lists the session twice, since a process may have started another just before it ended.
func onlyZombies(session int) bool {
	pids := members(session)
	return len(pids) > 0 && !slices.ContainsFunc(pids, mayRun) && slices.Equal(pids, members(session))
}

func members(session int) []int {
	return slices.DeleteFunc(processes(), func(pid int) bool {
		sid, err := unix.Getsid(pid)
		return err != nil || sid != session
	})
}

// signal reaches every group in a session. Programs such as timeout, and shells with job control, make their own.
func signal(session int, s syscall.Signal) (delivered bool) {
	groups := map[int]bool{session: true}
	for _, pid := range members(session) {
		if group, err := unix.Getpgid(pid); err == nil && group > 1 { // to kill, 0 and -1 mean far more than a group
			groups[group] = true
		}
	}
	for group := range groups {
		delivered = syscall.Kill(-group, s) == nil || delivered
	}
	return delivered
}
