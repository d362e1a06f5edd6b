package boltfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/agentlog/agentlog/internal/storage/filemeta"
)

// Writer is a file that is open for writing. Its transactions run under [Guard].
//
// bbolt reads its meta pages with its locks held, so a memory fault there leaves them held for good. Each transaction
// therefore first checks whether the file has been truncated. After a truncation or such a fault the Writer is wedged,
// and never calls bbolt again. An update that is under way at that very moment may still block for ever, so anyone who
// waits for one must also watch [Writer.Wedged].
type Writer struct {
	db     *bolt.DB
	file   *os.File
	path   string
	info   os.FileInfo  // as of opening, to tell the file from another at its path
	size   atomic.Int64 // the largest size seen, since the file only grows
	commit atomic.Int64 // the id of the latest commit, which an older copy of the file lacks
	failed atomic.Bool  // an update has met damage

	// entering is held while a view or Close takes bbolt's locks, so that none waits behind a view that has faulted.
	entering sync.Mutex
	// updating has a value while an update is under way.
	updating chan struct{}
	wedged   chan struct{}
	wedge    func()
}

// ErrWedged means that the file's bytes were changed from outside, so that it cannot be used any more.
const ErrWedged = Damage("the file was cut short or overwritten while it was open, so it may lack calls that have run")

func newWriter(db *bolt.DB, file *os.File, opened Opened) *Writer {
	w := &Writer{db: db, file: file, path: file.Name(), info: opened.info, updating: make(chan struct{}, 1), wedged: make(chan struct{})}
	w.wedge = sync.OnceFunc(func() { close(w.wedged) })
	w.commit.Store(int64(opened.commit))
	return w
}

// Succeed is called once the file has been renamed to the path of old, and before it is shared between goroutines.
// Whoever watches [Writer.Wedged] of the old file then learns of this one too.
func (w *Writer) Succeed(old *Writer) { w.path, w.wedged, w.wedge = old.path, old.wedged, old.wedge }

// Wedged is closed once every transaction fails with [ErrWedged].
func (w *Writer) Wedged() <-chan struct{} { return w.wedged }

// LastCommit is the id of the latest commit.
func (w *Writer) LastCommit() int64 { return w.commit.Load() }

// View runs a transaction that reads.
func (w *Writer) View(read func(*bolt.Tx) error) error {
	if !w.usable() {
		return ErrWedged
	}
	tx, err := w.begin()
	if err != nil {
		return err
	}
	defer w.end(tx)
	return Guard(func() error { return read(tx) })
}

func (w *Writer) begin() (tx *bolt.Tx, err error) {
	w.entering.Lock()
	defer w.entering.Unlock()
	if w.isWedged() {
		return nil, ErrWedged
	}
	least := w.commit.Load()
	err = Guard(func() (err error) {
		if tx, err = w.db.Begin(false); err != nil {
			return err
		}
		// A commit can be read a moment before it is counted.
		if id := int64(tx.ID()); id < least || id > w.commit.Load()+1 {
			_ = tx.Rollback() // it has nothing to undo
			return ErrWedged
		}
		return nil
	})
	if errors.Is(err, bolterrors.ErrInvalidMapping) { // bbolt has given up its map, perhaps for finding bad meta pages
		if _, _, why := newestMeta(w.file); why != nil {
			err = ErrWedged
		}
	}
	if _, damaged := errors.AsType[Damage](err); damaged {
		w.wedge()
		return nil, ErrWedged
	}
	return tx, err
}

// end rolls a view back. It cannot wait for a view that is beginning, since that one may be waiting for a commit, which
// in turn waits for this view to end. In that case another goroutine does the rollback, and bears the risk of blocking
// for ever.
func (w *Writer) end(tx *bolt.Tx) {
	rollBack := func() { _ = tx.Rollback() } // it has nothing to undo
	if w.entering.TryLock() {
		defer w.entering.Unlock()
		if !w.isWedged() {
			rollBack()
			return
		}
	}
	go rollBack()
}

// Update runs a transaction that writes, and commits it. It is for one goroutine.
func (w *Writer) Update(write func(*bolt.Tx) error) error {
	w.updating <- struct{}{}
	defer func() { <-w.updating }()
	if !w.usable() {
		return ErrWedged
	}
	var begun *bolt.Tx
	err := Guard(func() error {
		return w.db.Update(func(tx *bolt.Tx) error {
			begun = tx
			id := int64(tx.ID())
			if id != w.commit.Load()+1 {
				return ErrWedged
			}
			tx.OnCommit(func() { w.commit.Store(id) })
			return write(tx)
		})
	})
	if _, damaged := errors.AsType[Damage](err); damaged {
		w.failed.Store(true)
	}
	// A fault while a transaction begins, or while it is rolled back, leaves it holding the locks.
	if damage, faulted := errors.AsType[Damage](err); faulted && (begun == nil || begun.DB() != nil || damage == ErrWedged) {
		w.wedge()
		return ErrWedged
	}
	return err
}

// NoSync turns syncing off, for a temporary file that is synced once at the end. It must be called before any commit.
func (w *Writer) NoSync() { w.db.NoSync = true }

// Close waits for transactions to end.
func (w *Writer) Close() error {
	w.entering.Lock()
	defer w.entering.Unlock()
	if !w.usable() {
		return errors.Join(ErrWedged, w.abandon())
	}
	if state := closedState(w.file); state != nil && !w.failed.Load() {
		filemeta.SetClosedState(w.file, state)
	}
	return w.db.Close()
}

// abandon releases a wedged file, and leaks its memory map. An update that is under way may still use the descriptor,
// or may never end. If it does not end soon, the descriptor stays open.
func (w *Writer) abandon() error {
	const maxWait = 250 * time.Millisecond
	select {
	case w.updating <- struct{}{}:
		defer func() { <-w.updating }()
		return errors.Join(unlock(w.file), w.file.Close())
	case <-time.After(maxWait):
		return unlock(w.file)
	}
}

// usable gets the size by seeking, which is harmless, since all reads and writes name their offset. Once stat has shown
// a file's times, Linux records a new one at the very next write, and that slows each commit.
func (w *Writer) usable() bool {
	known := w.size.Load()
	switch size, err := w.file.Seek(0, io.SeekEnd); {
	case err != nil: // it is closed, as bbolt will say
	case size < known:
		w.wedge()
	case size > known:
		w.size.CompareAndSwap(known, size)
	}
	return !w.isWedged()
}

func (w *Writer) isWedged() bool {
	select {
	case <-w.wedged:
		return true
	default:
		return false
	}
}

// AtItsPath reports whether the path of the file still leads to it.
func (w *Writer) AtItsPath() bool {
	same, err := leadsTo(w.path, w.info)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return w.HasName() // the path cannot be followed, as after the process has given up its rights
	}
	return same
}

// HasName reports whether any path leads to the file, so that it will outlast its closing.
func (w *Writer) HasName() bool {
	info, err := w.file.Stat()
	return err == nil && hasLinks(info)
}
