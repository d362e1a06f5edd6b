// Package filelog keeps a log in one bbolt file. It is the engine behind eventlog.Open, and treats records as opaque
// bytes.
//
// The records of an append are packed into frames (frame.go) and queued. One goroutine, the committer, writes
// everything that is queued in one synced transaction (append.go). store.go has the layout: all frames go on one tape,
// and each session's head points to its last frame, which links back to the earlier ones. read.go follows those links.
//
// check.go, names.go and recover.go deal with damage, and monitor.go with a file that is taken away while it is open.
// create.go and move.go make whole files. docs/storage.md describes the bytes.
package filelog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
	"github.com/agentlog/agentlog/internal/storage/socket"
)

const (
	// lockWait is how long Open waits for the file's lock. It outlasts a command that uses the log only briefly, and is
	// short enough for a person to wait for the error.
	lockWait = 2 * time.Second
	// LockPoll is how often Open tries the lock. It is short enough to hit the gap that an attached log leaves between
	// its turns at the file.
	LockPoll = 2 * time.Millisecond
)

// File is an open log file: either its one writer, or a read-only snapshot.
type File struct {
	storage.Location
	db         *boltfile.Writer   // nil when read-only
	snapshot   *boltfile.Snapshot // set when read-only
	opened     boltfile.Opened
	cache      fileCache
	watchers   *storage.Watchers
	leases     leases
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
}

var (
	_ storage.Engine = (*File)(nil)
	_ logrpc.Service = (*File)(nil)
)

// Open opens the log at path for reading and writing, and creates it if there is no such file. Until Close, it serves
// other processes, whose appends must pass filter.
func Open(path string, filter logrpc.AppendFilter) (*File, error) {
	if err := boltfile.Create(path, setUpStore); err != nil {
		return nil, FileError(path, err)
	}
	return awaitWriter(storage.Locate(path), forSessions, filter)
}

// OpenForTurn opens an existing log for a few appends, and does not wait for its lock. The caller drives no sessions,
// so it has none to protect, and accepts every append from other processes.
func OpenForTurn(at storage.Location) (*File, error) {
	return openWriter(at, forOneTurn, func(string, storage.Head, []storage.Record) error { return nil })
}

// openMode says why a file is opened for writing.
type openMode int

const (
	forSessions  openMode = iota // until the caller closes it
	forOneTurn                   // for one short turn of an attached log
	forReplacing                 // to give it another name, or to put another file in its place
)

// awaitWriter is openWriter, but waits up to lockWait for the lock.
func awaitWriter(at storage.Location, mode openMode, filter logrpc.AppendFilter) (*File, error) {
	if err := procmark.CheckOutside(at.Path); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < lockWait; time.Sleep(LockPoll) {
		if f, err := openWriter(at, mode, filter); !errors.Is(err, storage.ErrBusy) {
			return f, err
		}
	}
	return nil, logrpc.HeldError(at)
}

// openWriter tries for the lock once. filter checks the appends that come through the socket. If it is nil, no socket
// is made.
func openWriter(at storage.Location, mode openMode, filter logrpc.AppendFilter) (*File, error) {
	db, opened, err := boltfile.TryOpen(at.Path)
	if err != nil {
		return nil, FileError(at.Name, err)
	}
	f := &File{Location: at, db: db, opened: opened}
	if err := f.start(); err != nil {
		return nil, err
	}
	if mode != forReplacing {
		f.monitor = &monitor{Location: at, db: db, polls: mode == forSessions, lost: make(chan struct{})}
	}
	f.queue, f.committed = make(chan *appendRequest, maxBatch), make(chan struct{})
	go f.commitLoop()
	if filter != nil {
		f.server, f.serverErr = logrpc.Serve(at, f, filter)
	}
	return f, nil
}

// OpenSnapshot opens a file read-only, and keeps no lock on it. Once the file has changed, the result acts as if it
// were closed.
func OpenSnapshot(at storage.Location) (*File, error) {
	snapshot, err := boltfile.OpenSnapshot(at.Path)
	if err != nil {
		return nil, FileError(at.Name, err)
	}
	f := &File{Location: at, snapshot: snapshot, opened: snapshot.Opened}
	if err := f.start(); err != nil {
		return nil, err
	}
	return f, nil
}

// start finishes setting up a File, and checks its format and its index. It closes the File if they are wrong.
func (f *File) start() error {
	f.cache.file = f
	f.lifetime, f.end = context.WithCancel(context.Background())
	f.watchers = storage.NewWatchers(f.lifetime)
	f.closeOnce = sync.OnceValue(f.shutDown)
	err := f.transact(f.checkFormat)
	if err == nil {
		err = f.transact(f.inStore((*store).checkIndex))
	}
	if err != nil {
		return errors.Join(FileError(f.Name, err), f.Close())
	}
	return nil
}

// Close finishes the appends that are queued, ends watches and leases, removes the socket, and closes the file.
// It fails if the file has been [File.Lost].
func (f *File) Close() error { return f.closeOnce() }

func (f *File) shutDown() error {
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
	if f.queue != nil {
		if close(f.queue); f.await(f.committed) && f.monitor != nil {
			lost = f.monitor.err
		}
	}
	return cmp.Or(FileError(f.Name, f.db.Close()), lost)
}

// Warning is non-nil if the file opened but may lack its last commit, or if other processes cannot reach it
// because its socket could not be made.
func (f *File) Warning() error {
	if f.serverErr == nil || errors.Is(f.serverErr, errors.ErrUnsupported) {
		return f.tornError()
	}
	return errors.Join(f.tornError(), fmt.Errorf("%s: other processes cannot use this log while it is open: %w", f.Name, f.serverErr))
}

// CheckMeta implements [logrpc.Service].
func (f *File) CheckMeta(context.Context) error { return f.tornError() }

// tornError reports a bad meta page. A power cut during a commit leaves one, and loses nothing that was acknowledged.
// But later damage to the same page looks exactly the same.
func (f *File) tornError() error {
	if !f.opened.Torn {
		return nil
	}
	return FileError(f.Name, storage.Damaged("a meta page fails its checksum, so the last commit may be missing"))
}

// view runs one short read transaction. A long one would keep the writer from growing the file.
func (f *File) view(ctx context.Context, read func(*store) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return FileError(f.Name, f.transact(f.inStore(read)))
}

func (f *File) transact(read func(*bolt.Tx) error) error {
	if f.snapshot != nil {
		return f.snapshot.View(read)
	}
	return f.db.View(read)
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
