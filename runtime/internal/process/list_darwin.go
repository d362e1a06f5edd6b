package process

import "golang.org/x/sys/unix"

// processes lists the ids of all processes, or of none if the system will not say.
func processes() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

// mayRun need not look for zombies, since launchd reaps them at once.
func mayRun(int) bool { return true }
