package boltfile

import (
	"errors"
	"os"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// Writer is a file that is open for writing. Its transactions run under [Guard].
//
// bbolt reads its meta pages with its locks held, so a fault there leaves them held for good. Each transaction therefore
// looks first whether the file has been cut short, and after that or such a fault, bbolt is never entered again.
// Those that are under way at that very moment may still wait for ever.
type Writer struct {
	db     *bolt.DB
	file   *os.File
	size   atomic.Int64 // a file only grows
	commit atomic.Int64 // the id of the latest, which an older copy of the file lacks
	wedged atomic.Bool
}

const errWedged = Damage("the file was cut short or overwritten while it was open")

// View runs a transaction that reads.
func (w *Writer) View(read func(*bolt.Tx) error) error { return w.run(w.db.View, read) }

// Update runs one that writes, and commits it.
func (w *Writer) Update(write func(*bolt.Tx) error) error {
	return w.run(w.db.Update, func(tx *bolt.Tx) error {
		id := int64(tx.ID())
		tx.OnCommit(func() { w.commit.Store(id) })
		return write(tx)
	})
}

// NoSync is for a draft, which is synced once at its end. It must be called before any commit.
func (w *Writer) NoSync() { w.db.NoSync = true }

// Close waits for transactions to end.
func (w *Writer) Close() error {
	if !w.usable() {
		return errors.Join(errWedged, unlock(w.file), w.file.Close()) // the memory map is lost
	}
	return w.db.Close()
}

func (w *Writer) run(transact func(func(*bolt.Tx) error) error, use func(*bolt.Tx) error) error {
	if !w.usable() {
		return errWedged
	}
	var begun *bolt.Tx
	least := w.commit.Load()
	err := Guard(func() error {
		return transact(func(tx *bolt.Tx) error {
			begun = tx
			if id := int64(tx.ID()); id < least || id == least && tx.Writable() {
				return errWedged
			}
			return use(tx)
		})
	})
	// A fault while a transaction begins, or while it is rolled back, leaves it holding the locks.
	if damage, faulted := errors.AsType[Damage](err); faulted && (begun == nil || begun.DB() != nil || damage == errWedged) {
		w.wedged.Store(true)
		return errWedged
	}
	return err
}

func (w *Writer) usable() bool {
	known := w.size.Load()
	switch info, err := w.file.Stat(); {
	case err != nil: // it is closed, as bbolt will say
	case info.Size() < known:
		w.wedged.Store(true)
	case info.Size() > known:
		w.size.CompareAndSwap(known, info.Size())
	}
	return !w.wedged.Load()
}
