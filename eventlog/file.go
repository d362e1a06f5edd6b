package eventlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/agentlog/agentlog/eventlog/internal/boltfile"
)

// lockWait outlasts a command that only passes through a log, and is short enough to wait for an error.
const lockWait = 2 * time.Second

// File is a [Log] in one bbolt file. One process at a time may have it open for writing.
type File struct {
	path  string
	db    *bolt.DB
	torn  bool
	cache fileCache
	hub   hub

	life context.Context // ends on Close
	end  context.CancelFunc

	queue     chan *appendRequest // nil when read-only
	committed chan struct{}       // closed when the committer has stopped
	failure   error               // of a commit; the committer's own
	closing   sync.RWMutex        // held to send on queue, and to close it
	closeOnce func() error
}

var _ Log = (*File)(nil)

// Open opens the log at path for reading and writing, and creates it if there is no such file.
func Open(path string) (*File, error) {
	if err := boltfile.Create(path, setUpStore); err != nil {
		return nil, fileError(path, err)
	}
	return openFile(path, false)
}

// OpenReadOnly opens an existing log, and never changes or creates a file.
func OpenReadOnly(path string) (*File, error) { return openFile(path, true) }

// SniffLen is how many leading bytes [Sniff] needs.
const SniffLen = boltfile.SniffLen

// Sniff reports whether a file that starts with head may be a log, and is worth opening as one.
func Sniff(head []byte) bool { return boltfile.Sniff(head) }

func openFile(path string, readOnly bool) (*File, error) {
	db, torn, err := boltfile.Open(path, readOnly, lockWait)
	if err != nil {
		return nil, fileError(path, err)
	}
	f := &File{path: path, db: db, torn: torn}
	f.cache.file = f
	f.life, f.end = context.WithCancel(context.Background())
	f.closeOnce = sync.OnceValue(f.shutDown)
	if err := boltfile.Guard(func() error { return db.View(checkFormat) }); err != nil {
		return nil, errors.Join(fileError(path, err), f.Close())
	}
	if !readOnly {
		f.queue, f.committed = make(chan *appendRequest, maxBatch), make(chan struct{})
		go f.commitLoop()
	}
	return f, nil
}

// Close finishes the appends that are queued, ends watches and leases, and closes the file.
func (f *File) Close() error { return f.closeOnce() }

func (f *File) shutDown() error {
	f.closing.Lock()
	f.end()
	f.closing.Unlock()
	if f.queue != nil {
		close(f.queue)
		<-f.committed
	}
	return f.db.Close()
}

// Warning is non-nil if the file opened but may lack its last commit. A power cut during a commit
// leaves a file so, with nothing acknowledged lost; damage to the same page looks no different.
func (f *File) Warning() error {
	if !f.torn {
		return nil
	}
	return fileError(f.path, damaged("a meta page fails its checksum, so the last commit may be missing"))
}

// view runs one short read transaction. A long one would keep the writer from growing the file.
func (f *File) view(ctx context.Context, read func(*store) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return fileError(f.path, boltfile.Guard(func() error { return f.db.View(inStore(read)) }))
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
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen):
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
