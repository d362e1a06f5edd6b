//go:build !darwin

package procs

import (
	"bytes"
	"os"
	"strconv"
)

// All lists the ids of all processes, or of none if there is no /proc.
func All() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// MayRun is false for a zombie. One that counts other threads has lost only its first.
func MayRun(pid int) bool {
	status := File(pid, "status")
	return !bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n"))
}

// Environment is the variables that a process started with, each ended by a zero byte.
func Environment(pid int) []byte { return File(pid, "environ") }

// File reads one of a process's files in /proc. It is empty if the process is gone or may not be looked at.
func File(pid int, name string) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
	return data
}
