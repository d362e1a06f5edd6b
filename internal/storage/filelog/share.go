package filelog

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
)

// Host is what a process brings to a file that it holds for its own sessions and for those of other processes.
type Host struct {
	// Filter checks the appends that other processes make without a lease.
	Filter logrpc.AppendFilter
	// Closing ends each stream that an erasure rewrites.
	Closing storage.ClosingEvent
	Leases  *lease.Table
	Live    *livetext.Board
}

// CreateEmpty makes a log at path unless there is a file. Any number of processes may do so at once.
func CreateEmpty(path string) error { return FileError(path, boltfile.Create(path, setUpStore)) }

// Hold is [Open] for an existing log that processes share. It does not wait for the lock.
func Hold(at storage.Location, host Host) (*File, error) {
	f, err := openWriter(at, forSessions, nil)
	if err == nil {
		f.serve(host)
	}
	return f, err
}

func (f *File) serve(host Host) {
	_ = boltfile.RemoveTemps(f.Path) // a killed erasure may have left one; if it stays, the next erasure says why
	f.ownsLeases = host.Leases == f.leases
	f.closingEvent, f.leases, f.live = host.Closing, host.Leases, host.Live
	f.server, f.serverErr = logrpc.Serve(f.Location, f, host.Filter)
}

// Leases implements [lease.Source].
func (f *File) Leases() *lease.Table { return f.leases }

// Lease implements [storage.Engine].
func (f *File) Lease(ctx context.Context, session string) (context.Context, func(), error) {
	return f.leases.Lease(ctx, f.lifetime, session)
}

// AppendLeased implements [logrpc.Service].
func (f *File) AppendLeased(ctx context.Context, session string, after storage.Head, records []storage.Record) error {
	if f.monitor == nil {
		return beingRewritten(f.Name)
	}
	// If this process cannot lock sessions, the caller's lease does not keep it from driving the same one.
	if f.closingEvent != nil && !f.leases.Holds(session) {
		if err := f.leases.Join(); err != nil {
			return err
		}
	}
	return f.Append(ctx, session, after, records)
}

func beingRewritten(name string) error {
	return fmt.Errorf("%s: %w: the log is being rewritten; try again when that is done", name, storage.ErrBusy)
}

// awaitReplacing opens a file that is to be moved or replaced. The processes that share it would lose it, so there must
// be none, not even between two holders.
func awaitReplacing(path string, filter logrpc.AppendFilter) (*File, error) {
	f, err := awaitWriter(storage.Locate(path), forReplacing, filter)
	if err == nil && f.leases.OthersJoined() {
		return nil, errors.Join(fmt.Errorf("%s: %w: another process has this log open; stop it first", path, storage.ErrBusy), f.Close())
	}
	return f, err
}
