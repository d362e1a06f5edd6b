//go:build unix

package process

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agentlog/agentlog/internal/procs"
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

// onlyZombies reports whether every process left in a session has ended and only waits to be reaped, which in a
// container may never happen. It lists the session twice, since a process may have started another just before it
// ended.
func onlyZombies(session int) bool {
	pids := members(session)
	return len(pids) > 0 && !slices.ContainsFunc(pids, procs.MayRun) && slices.Equal(pids, members(session))
}

func members(session int) []int {
	return slices.DeleteFunc(procs.All(), func(pid int) bool {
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
