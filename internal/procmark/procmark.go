// Package procmark marks the processes that an agent's tools start, so that they can be recognised later: a log refuses
// to be steered by its own sessions' commands, and a call is known to be running for as long as one of its processes is.
//
// A mark travels in two ways, and children inherit both. An environment variable works on every system. On Linux the
// mark is also in a resource limit, which survives env -i, setsid and the death of every parent.
package procmark

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/internal/procs"
)

const (
	// logsVariable lists marks of logs. There are several if an agent's command runs another agent.
	logsVariable = "AGENTLOG_INSIDE"
	callVariable = "AGENTLOG_CALL"
)

// ErrOwnCommand is why a process that an agent started may not change that agent's log.
var ErrOwnCommand = errors.New("an agent may not steer its own log: this process was started by a command of one of its sessions, " +
	"so ask a person to do this")

// Origin is what a process is started for. Either part may be unknown.
type Origin struct {
	// Log is the real path of a log file, or the id of a database.
	Log string
	// Call is the key of a tool call.
	Call string
}

type contextKey struct{}

// Of returns the origin of the processes that are started under a context.
func Of(ctx context.Context) Origin {
	o, _ := ctx.Value(contextKey{}).(Origin)
	return o
}

// WithLog returns a context for the work of a log's sessions.
func WithLog(ctx context.Context, log string) context.Context {
	return context.WithValue(ctx, contextKey{}, Origin{Log: log})
}

// WithCall returns a context for one call of such a session.
func WithCall(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, contextKey{}, Origin{Log: Of(ctx).Log, Call: key})
}

// mark is a name as a number. Any call's mark is below any log's, as a soft limit must be below the hard one.
type mark uint64

const lowestLogMark mark = 1 << 62

func callMark(key string) mark {
	sum := sha256.Sum256([]byte(key))
	return mark(binary.BigEndian.Uint64(sum[:])) % lowestLogMark
}

func logMark(log string) mark { return lowestLogMark + callMark(log) }

func (m mark) String() string { return strconv.FormatUint(uint64(m), 10) }

// Variables are the NAME=VALUE pairs to add to a process's environment. Call [Origin.Stamp] too, once it has started.
func (o Origin) Variables() (pairs []string) {
	if o.Log != "" {
		pairs = append(pairs, logsVariable+"="+strings.TrimSpace(os.Getenv(logsVariable)+" "+logMark(o.Log).String()))
	}
	if o.Call != "" {
		pairs = append(pairs, callVariable+"="+callMark(o.Call).String())
	}
	return pairs
}

// CheckOutside returns an [ErrOwnCommand] if this process descends from a command of one of the log's sessions.
func CheckOutside(log string) error {
	if marks := ownLogs(); len(marks) > 0 && slices.Contains(marks, logMark(log).String()) {
		return ErrOwnCommand
	}
	return nil
}

// InsideAny reports whether this process descends from a command of any log's sessions.
func InsideAny() bool { return len(ownLogs()) > 0 }

// ownLogs is asked at every append, and never changes.
var ownLogs = sync.OnceValue(func() []string {
	marks := strings.Fields(os.Getenv(logsVariable))
	if m, stamped := ownLogStamp(); stamped {
		marks = append(marks, m.String())
	}
	return marks
})

// Running returns a process of this machine that a call started and that has not ended, or zero if there is none.
func Running(key string) (pid int) {
	m := callMark(key)
	variable := []byte(callVariable + "=" + m.String() + "\x00")
	for _, pid := range procs.All() {
		if (hasCallStamp(pid, m) || bytes.Contains(procs.Environment(pid), variable)) && procs.MayRun(pid) {
			return pid
		}
	}
	return 0
}

// Host identifies the set of processes that [Running] can see. A container, or the same machine after a reboot, has another.
func Host() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return callMark(name + string(boot) + namespace).String()
}
