package eventlog

import (
	"context"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/attach"
)

// Attached is a log in a file that other processes may use too. It has the methods of [Log] and [Upkeep] as well as
// those listed here. While another process has the log open, it goes through that process's socket. Writers may come
// and go at any time, even in the middle of an iteration or a watch.
//
// One from [Share] can drive sessions. One from [Attach] cannot, and never keeps another process from opening the log.
// That one differs from a [File] in these ways:
//   - If the process that has the log open does not answer, an operation fails within seconds with [ErrBusy].
//   - While a process that may drive sessions has the log open, Append refuses a [Decision] with [ErrBusy], unless the
//     decision is observed or the append starts a new session. An append that may have been stored is never repeated.
//   - Lease always returns [ErrBusy].
//   - The channels of Watch and Changes also close if the log is replaced or can no longer be read. Head then says why.
//   - The cache keeps only what is put just after an append, so that reading alone writes nothing.
type Attached struct {
	adapter
	log interface {
		Close() error
		Warning() error
		Check(context.Context) error
	}
}

var _ Upkeep = (*Attached)(nil)

// Attach reaches the existing log at path, whether or not another process has it open. It never creates a log, and
// changes nothing until its first append.
func Attach(path string) (*Attached, error) {
	log, err := attach.Open(path, refuseDecisions)
	if err != nil {
		return nil, err
	}
	return &Attached{storage.Adapt[Record](log), log}, nil
}

// Share opens the log at path beside any number of other processes, each of which may drive its own sessions. It creates
// the log if there is no such file. One process has the file and serves the others, and another takes over when that one
// exits or is killed. That process may also have used [Open]; but while one that used Share has the file, Open fails.
//
// The result behaves like a [File], except in these ways:
//   - A lease holds across processes, and ends when its process does. Appending a [Decision] to a session that another
//     process has leased fails with [ErrBusy].
//   - If the process that has the file does not answer, as when it is suspended, a log that holds a lease or serves an
//     agent waits until it does, or until the operation's context ends. Any other fails within seconds with [ErrBusy].
//
// On systems other than Linux and macOS, only one process at a time can have the log.
func Share(path string) (*Attached, error) {
	log, err := attach.Share(path, refuseDecisions, closeErasure)
	if err != nil {
		return nil, err
	}
	return &Attached{storage.Adapt[Record](log), log}, nil
}

// Close ends watches and leases, and releases the file or the socket. For a log from [Share], it fails if the file has
// been removed or replaced.
func (a *Attached) Close() error { return a.log.Close() }

// Warning is non-nil if the file may lack its last commit, as after a power cut.
func (a *Attached) Warning() error { return a.log.Warning() }

// Check is [File.Check]. If a process has the log open, that process runs it.
func (a *Attached) Check(ctx context.Context) error { return a.log.Check(ctx) }
