package procmark

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/agentlog/agentlog/internal/procs"
)

// Stamp marks a process that has just started, and whatever it starts from now on.
//
// The marks go in the limit on file locks, which Linux has kept without enforcing it since 2.4.25. The log's mark is the
// hard limit, which only root can raise again, and the call's mark is the soft limit. Where the limit cannot be set, the
// variables are the only mark.
func (o Origin) Stamp(pid int) {
	var limit unix.Rlimit
	if unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) != nil {
		return
	}
	if o.Log != "" && limit.Max == unix.RLIM_INFINITY { // else an outer agent has marked it
		limit.Max = uint64(logMark(o.Log))
		limit.Cur = min(limit.Cur, limit.Max)
	}
	if o.Call != "" {
		limit.Cur = uint64(callMark(o.Call))
	}
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, &limit, nil)
}

func ownLogStamp() (m mark, stamped bool) {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
	return mark(limit.Max), err == nil && limit.Max != unix.RLIM_INFINITY && mark(limit.Max) >= lowestLogMark
}

// hasCallStamp reads the limits from /proc, where those of other users' processes are open to all.
func hasCallStamp(pid int, m mark) bool {
	return bytes.Contains(procs.File(pid, "limits"), []byte(" "+m.String()+" "))
}
