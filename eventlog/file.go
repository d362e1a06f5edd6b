package eventlog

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

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
	"github.com/agentlog/agentlog/eventlog/internal/socket"
	"github.com/agentlog/agentlog/internal/procmark"
)

const (
	// lockWait outlasts a command that only passes through a log, and is short enough to wait for an error.
	lockWait = 2 * time.Second
	// lockPoll is short enough to hit the gap that an [Attached] log leaves between its turns at the file.
	lockPoll = 2 * time.Millisecond
)

// File is a [Log] in one bbolt file. One process at a time may have it open. Others reach it with [Attach].
type File struct {
	place
	db       *boltfile.Writer   // nil when read-only
	snapshot *boltfile.Snapshot // set when read-only
	opened   boltfile.Opened
	cache    fileCache
	watchers *Watchers
	leases   leases
	memo     headMemo
	reached  reached
	keeper   *keeper // nil when read-only, or when the file is meant to leave its path

	server   *socket.Server
	unserved error // why there is no server

	life context.Context // ends on Close
	end  context.CancelFunc

	queue     chan *appendRequest // nil when read-only
	committed chan struct{}       // closed when the committer has stopped
	failure   error               // of a commit; the committer's own
	closing   sync.RWMutex        // held to send on queue, and to close it
	closeOnce func() error
}

var _ Log = (*File)(nil)

// Open opens the log at path for reading and writing, and creates it if there is no such file. Until Close, it
// serves other processes of the same user through a socket beside the file. If one of them has the log open
// already, the error is an [ErrBusy] that names it.
func Open(path string) (*File, error) {
	if err := boltfile.Create(path, setUpStore); err != nil {
		return nil, fileError(path, err)
	}
	return awaitWriter(locate(path), toDrive, refuseDecisions)
}

// purpose is why a file is opened for writing.
type purpose int

const (
	toDrive   purpose = iota // until the caller closes it
	toPass                   // for one short turn of an [Attached] log
	toReplace                // to give it another name, or to put another file in its place
)

func awaitWriter(at place, why purpose, admit admission) (*File, error) {
	if err := procmark.CheckOutside(at.resolved); err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < lockWait; time.Sleep(lockPoll) {
		if f, err := openWriter(at, why, admit); !errors.Is(err, ErrBusy) {
			return f, err
		}
	}
	return nil, at.heldError()
}

// SniffLen is how many leading bytes [Sniff] needs.
const SniffLen = boltfile.SniffLen

// Sniff reports whether a file that starts with head may be a log, and is worth opening as one.
func Sniff(head []byte) bool { return boltfile.Sniff(head) }

// openWriter tries for the lock once. admit judges the appends that come through the socket. With none, there is no socket.
func openWriter(at place, why purpose, admit admission) (*File, error) {
	db, opened, err := boltfile.TryOpen(at.resolved)
	if err != nil {
		return nil, fileError(at.path, err)
	}
	f := &File{place: at, db: db, opened: opened}
	if err := f.start(); err != nil {
		return nil, err
	}
	if why != toReplace {
		f.keeper = &keeper{place: at, db: db, polls: why == toDrive, lost: make(chan struct{})}
	}
	f.queue, f.committed = make(chan *appendRequest, maxBatch), make(chan struct{})
	go f.commitLoop()
	if admit != nil {
		f.server, f.unserved = f.serve(admit)
	}
	return f, nil
}

// openSnapshot changes nothing and keeps no lock. Once the file has changed, the result acts as if closed.
func openSnapshot(at place) (*File, error) {
	snapshot, err := boltfile.OpenSnapshot(at.resolved)
	if err != nil {
		return nil, fileError(at.path, err)
	}
	f := &File{place: at, snapshot: snapshot, opened: snapshot.Opened}
	if err := f.start(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) start() error {
	f.cache.file = f
	f.life, f.end = context.WithCancel(context.Background())
	f.watchers = NewWatchers(f.life)
	f.closeOnce = sync.OnceValue(f.shutDown)
	err := f.transact(f.checkFormat)
	if err == nil {
		err = f.transact(f.inStore((*store).checkIndex))
	}
	if err != nil {
		return errors.Join(fileError(f.path, err), f.Close())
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
		if close(f.queue); f.await(f.committed) && f.keeper != nil {
			lost = f.keeper.err
		}
	}
	return cmp.Or(fileError(f.path, f.db.Close()), lost)
}

// Path is where the file is: absolute, and with links followed.
func (f *File) Path() string { return f.resolved }

// Warning is non-nil if the file opened but may lack its last commit, or if other processes cannot reach it
// because its socket could not be made.
func (f *File) Warning() error {
	if f.unserved == nil || errors.Is(f.unserved, errors.ErrUnsupported) {
		return f.tornError()
	}
	return errors.Join(f.tornError(), fmt.Errorf("%s: other processes cannot use this log while it is open: %w", f.path, f.unserved))
}

// tornError tells of a bad meta page. A power cut during a commit leaves a file so, with nothing
// acknowledged lost; damage to the same page looks no different.
func (f *File) tornError() error {
	if !f.opened.Torn {
		return nil
	}
	return fileError(f.path, damaged("a meta page fails its checksum, so the last commit may be missing"))
}

// view runs one short read transaction. A long one would keep the writer from growing the file.
func (f *File) view(ctx context.Context, read func(*store) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return fileError(f.path, f.transact(f.inStore(read)))
}

func (f *File) transact(read func(*bolt.Tx) error) error {
	if f.snapshot != nil {
		return f.snapshot.View(read)
	}
	return f.db.View(read)
}

// fileError names the file, and puts the error in this package's terms.
func fileError(path string, err error) error {
	var (
		damage  boltfile.Damage
		pathErr *fs.PathError
	)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		err = fmt.Errorf("%w: another process has this log open", ErrBusy)
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen), errors.Is(err, boltfile.ErrStale):
		err = ErrClosed
	case errors.Is(err, boltfile.ErrForeign):
		err = ErrNotLog
	case errors.As(err, &damage):
		err = damaged("%w", err)
	case errors.As(err, &pathErr):
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
