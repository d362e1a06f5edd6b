//go:build unix && !darwin

package process

import (
	"bytes"
	"os"
	"strconv"
)

// processes lists the ids of all processes, or of none if there is no /proc.
func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// mayRun is false for a zombie. One that counts other threads has lost only its first.
func mayRun(pid int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return !bytes.Contains(status, []byte("\nState:\tZ")) || !bytes.Contains(status, []byte("\nThreads:\t1\n"))
}
