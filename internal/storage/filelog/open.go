package filelog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentlog/agentlog/internal/livetext"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/boltfile"
	"github.com/agentlog/agentlog/internal/storage/lease"
	"github.com/agentlog/agentlog/internal/storage/logrpc"
)

const (
	// lockWait is how long Open waits for the file's lock. It outlasts a command that uses the log only briefly, and is
	// short enough for a person to wait for the error.
	lockWait = 2 * time.Second
	// LockPoll is how often Open tries the lock. It is short enough to hit the gap that an attached log leaves between
	// its turns at the file.
	LockPoll = 2 * time.Millisecond
)

// Open opens the log at path for reading and writing, and creates it if there is no such file. Until Close, it serves
// other processes, whose appends must pass filter. An erasure ends each stream that it rewrites with closing.
func Open(path string, filter logrpc.AppendFilter, closing storage.ClosingEvent) (*File, error) {
	if err := CreateEmpty(path); err != nil {
		return nil, err
	}
	f, err := awaitWriter(storage.Locate(path), forSessions, nil)
	if err != nil {
		return nil, err
	}
	f.serve(Host{filter, closing, f.leases, f.live})
	return f, nil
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
	f, err := openIdle(at)
	if err != nil {
		return nil, err
	}
	if mode != forReplacing {
		f.monitor = &monitor{Location: at, db: f.volume().db, polls: mode == forSessions, lost: make(chan struct{})}
	}
	f.queue, f.committed = make(chan *appendRequest, maxBatch), make(chan struct{})
	f.tasks = make(chan func())
	go f.commitLoop()
	if filter != nil {
		f.server, f.serverErr = logrpc.Serve(at, f, filter)
	}
	return f, nil
}

// openIdle takes a file's lock, and starts no committer.
func openIdle(at storage.Location) (*File, error) {
	db, opened, err := boltfile.TryOpen(at.Path)
	if err != nil {
		return nil, FileError(at.Name, err)
	}
	f := &File{Location: at}
	if err := f.start(&volume{db, opened}); err != nil {
		return nil, err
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
	f := &File{Location: at, snapshot: snapshot}
	if err := f.start(&volume{Opened: snapshot.Opened}); err != nil {
		return nil, err
	}
	return f, nil
}

// start finishes setting up a File, and checks its format and its index. It closes the File if they are wrong.
func (f *File) start(v *volume) error {
	f.current.Store(v)
	f.leases, f.ownsLeases, f.live = lease.NewTable(f.Location), true, new(livetext.Board)
	f.cache.file, f.exclusive = f, make(chan struct{}, 1)
	f.lifetime, f.end = context.WithCancel(context.Background())
	f.watchers = storage.NewWatchers(f.lifetime)
	f.closeOnce = sync.OnceValue(f.shutDown)
	err := f.transact(f.checkFormat)
	if err == nil {
		err = f.transact(v.inStore((*store).checkIndex))
	}
	if err != nil {
		return errors.Join(FileError(f.Name, err), f.Close())
	}
	return nil
}
