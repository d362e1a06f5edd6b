package filelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

// File is an open log file: either its one writer, or a read-only snapshot.
type File struct {
	storage.Location
	current    atomic.Pointer[volume] // only the committer changes it
	snapshot   *boltfile.Snapshot     // set when read-only
	cache      fileCache
	watchers   *storage.Watchers
	live       *livetext.Board
	leases     *lease.Table
	ownsLeases bool // Close releases them all
	systemHead headCache
	highWater  highWater
	monitor    *monitor // nil when read-only, or when the file is meant to leave its path

	server    *socket.Server
	serverErr error // why there is no server

	lifetime context.Context // ends on Close
	end      context.CancelFunc

	queue     chan *appendRequest // nil when read-only
	committed chan struct{}       // closed when the committer has stopped
	failure   error               // set when no more commits are possible; only the committer uses it
	closing   sync.RWMutex        // held to send on queue, and to close it
	closeOnce func() error

	closingEvent storage.ClosingEvent         // nil unless the file may be erased from
	tasks        chan func()                  // for the committer to run between commits
	exclusive    chan struct{}                // a lock that can time out: see exclusively
	erasing      sync.Mutex                   // held while an erasure may have a draft, so that Close can wait for it
	fenced       atomic.Pointer[replacements] // those of the erasure that is under way
}

// volume is the bbolt file behind a File. An erasure puts another in its place, in which all offsets differ.
type volume struct {
	db *boltfile.Writer // nil when read-only
	boltfile.Opened
}

func (f *File) volume() *volume { return f.current.Load() }

// Identity implements [storage.Engine].
func (f *File) Identity(ctx context.Context) (string, error) { return f.IdentityWith(ctx, f.CacheGet) }

var (
	_ storage.Engine = (*File)(nil)
	_ logrpc.Service = (*File)(nil)
)

// Close finishes the appends that are queued, ends watches and leases, removes the socket, and closes the file.
// It fails if the file has been [File.Lost].
func (f *File) Close() error { return f.closeOnce() }

func (f *File) shutDown() error {
	if f.ownsLeases {
		defer f.leases.Close()
	}
	if f.server != nil {
		f.server.Close()
	}
	f.closing.Lock()
	f.end()
	f.closing.Unlock()
	if f.snapshot != nil {
		return f.snapshot.Close()
	}
	var lost error
	f.erasing.Lock()
	defer f.erasing.Unlock()
	if f.queue != nil {
		if close(f.queue); f.await(f.committed) && f.monitor != nil {
			lost = f.monitor.err
		}
	}
	return cmp.Or(FileError(f.Name, f.volume().db.Close()), lost)
}

// Warning is non-nil if the file opened but may lack its last commit, or if other processes cannot reach it
// because its socket could not be made.
func (f *File) Warning() error {
	if f.serverErr == nil || errors.Is(f.serverErr, errors.ErrUnsupported) {
		return f.tornError()
	}
	return errors.Join(f.tornError(), fmt.Errorf("%s: other processes cannot use this log while it is open: %w", f.Name, f.serverErr))
}

// LiveText implements [livetext.Source].
func (f *File) LiveText() *livetext.Board { return f.live }

// CheckMeta implements [logrpc.Service].
func (f *File) CheckMeta(context.Context) error { return f.tornError() }

// tornError reports a bad meta page. A power cut during a commit leaves one, and loses nothing that was acknowledged.
// But later damage to the same page looks exactly the same.
func (f *File) tornError() error {
	if !f.volume().Torn {
		return nil
	}
	return FileError(f.Name, storage.Damaged("a meta page fails its checksum, so the last commit may be missing"))
}

// view runs one short read transaction. A long one would keep the writer from growing the file.
func (f *File) view(ctx context.Context, read func(*store) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for {
		v := f.volume()
		err := f.transactIn(v, v.inStore(read))
		// If an erasure has closed the volume just now, read has not run.
		if !errors.Is(err, bolterrors.ErrDatabaseNotOpen) || f.volume() == v {
			return FileError(f.Name, err)
		}
	}
}

func (f *File) transact(read func(*bolt.Tx) error) error { return f.transactIn(f.volume(), read) }

func (f *File) transactIn(v *volume, read func(*bolt.Tx) error) error {
	if f.snapshot != nil {
		return f.snapshot.View(read)
	}
	return v.db.View(read)
}

// FileError prefixes an error with the file's name, and translates bbolt's errors to those of package storage.
func FileError(path string, err error) error {
	var (
		damage  boltfile.Damage
		pathErr *fs.PathError
	)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		err = fmt.Errorf("%w: another process has this log open", storage.ErrBusy)
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen), errors.Is(err, boltfile.ErrStale):
		err = storage.ErrClosed
	case errors.Is(err, boltfile.ErrForeign):
		err = storage.ErrNotLog
	case errors.As(err, &damage):
		err = storage.Damaged("%w", err)
	case errors.As(err, &pathErr):
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
