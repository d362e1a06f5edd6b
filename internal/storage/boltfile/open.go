// Package boltfile creates, opens and checks bbolt files that may be damaged.
//
// bbolt trusts its pages: on a bad file it panics, faults, loops, or silently goes back one commit.
package boltfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	pageSize = 4096
	// firstGrowth spares a young file five doublings, each with a sync and a new memory map.
	firstGrowth = 1 << 20
	// noWait makes bbolt try for its lock once. Zero would make it wait for ever.
	noWait = time.Nanosecond
)

// ErrForeign means that a file is not a bbolt file.
var ErrForeign = errors.New("not a bbolt file")

// Damage is an error in a file's bytes, as opposed to one in reaching them.
type Damage string

func (d Damage) Error() string { return string(d) }

func damagef(format string, args ...any) error { return Damage(fmt.Sprintf(format, args...)) }

// Guard runs use, and turns a panic or a memory fault in it into a [Damage].
func Guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case Damage:
			err = r
		default:
			err = damagef("a page cannot be read (%v)", r)
		}
	}()
	return use()
}

// Opened is what is learnt of a file while its lock is held.
type Opened struct {
	// Torn reports that one of the two meta pages is bad, so that the last commit may be missing.
	Torn         bool
	Pages        *Pages
	Preallocator Preallocator

	commit int
	info   os.FileInfo
}

// TryOpen opens an existing file for writing, and fails at once, with bbolt's ErrTimeout, if another has its lock.
func TryOpen(path string) (*Writer, Opened, error) {
	db, file, err := openChecked(path)
	if err != nil {
		return nil, Opened{}, err
	}
	opened, err := inspect(file)
	if err != nil {
		return nil, Opened{}, errors.Join(err, db.Close())
	}
	return newWriter(db, file, opened), opened, nil
}

// inspect reads the meta pages again, now that no writer can be half way through one.
func inspect(file *os.File) (Opened, error) {
	held, err := file.Stat()
	if err != nil {
		return Opened{}, err
	}
	// The previous holder of the lock may have replaced the file. Anything written to this one would then be lost.
	if now, err := os.Stat(file.Name()); err != nil || !os.SameFile(held, now) {
		return Opened{}, cmp.Or(err, bolterrors.ErrTimeout)
	}
	m, torn, err := newestMeta(file)
	if err != nil {
		return Opened{}, err
	}
	pages, err := newPages(file, m)
	return Opened{torn, pages, Preallocator{file: file}, int(m.txid), held}, err
}

// open returns a DB that holds its lock, and the file that it owns.
func open(path string, flag int) (db *bolt.DB, file *os.File, err error) {
	if file, err = openFile(path, flag); err == nil {
		db, err = openBolt(file, flag)
	}
	return db, file, err
}

func openFile(path string, flag int) (*os.File, error) {
	if err := precheck(path); err != nil {
		return nil, err
	}
	return os.OpenFile(path, flag, 0)
}

// openBolt takes over a file, and closes it after a failure.
func openBolt(file *os.File, flag int) (db *bolt.DB, err error) {
	err = Guard(func() (err error) {
		db, err = bolt.Open(file.Name(), 0, &bolt.Options{
			ReadOnly: flag == os.O_RDONLY, Timeout: noWait, NoStatistics: true, InitialMmapSize: firstGrowth,
			FreelistType: bolt.FreelistArrayType, // it gives out pages in order, so a commit's are more often adjacent
			OpenFile:     func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		})
		return err
	})
	if err != nil {
		// A panic in Open leaves the file open and mapped, and the map alone would keep the lock.
		_, _ = unlock(file), file.Close()
		return nil, err
	}
	return db, nil
}

func precheck(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, _, err = newestMeta(file)
	return err
}
