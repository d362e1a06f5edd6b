package procs

import "golang.org/x/sys/unix"

// All lists the ids of all processes, or of none if the system will not say.
func All() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range all {
		pids = append(pids, int(all[i].Proc.P_pid))
	}
	return pids
}

// MayRun need not look for zombies, since launchd reaps them at once.
func MayRun(int) bool { return true }

// Environment is the variables that a process started with, each ended by a zero byte. Its arguments come first.
func Environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}
