package eventlog

import (
	"context"

	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/attach"
)

// Attached is a log for a process that drives no sessions. It has the methods of [Log] and [Upkeep] as well as those
// listed here. While another process has the log open, it goes through that process's socket. Otherwise it uses the
// file, and never keeps another process from opening it. Writers may come and go at any time, even in the middle of an
// iteration or a watch.
//
// It differs from a [File] in these ways:
//   - If the process that has the log open does not answer, an operation fails within seconds with [ErrBusy].
//   - While a process that may drive sessions has the log open, Append refuses a [Decision] with [ErrBusy], unless the
//     decision is observed or the append starts a new session. An append that may have been stored is never repeated.
//   - Lease always returns [ErrBusy].
//   - The channels of Watch and Changes also close if the log is replaced or can no longer be read. Head then says why.
//   - The cache keeps only what is put just after an append, so that reading alone writes nothing.
type Attached struct {
	adapter
	log *attach.Log
}

var _ Upkeep = (*Attached)(nil)

// Attach reaches the existing log at path, whether or not another process has it open. It never creates a log, and
// changes nothing until its first append.
func Attach(path string) (*Attached, error) {
	log, err := attach.Open(path)
	if err != nil {
		return nil, err
	}
	return &Attached{storage.Adapt[Record](log), log}, nil
}

// Close ends watches, and releases the file or the socket.
func (a *Attached) Close() error { return a.log.Close() }

// Warning is non-nil if the file may lack its last commit, as after a power cut.
func (a *Attached) Warning() error { return a.log.Warning() }

// Check is [File.Check]. If a process has the log open, that process runs it.
func (a *Attached) Check(ctx context.Context) error { return a.log.Check(ctx) }
