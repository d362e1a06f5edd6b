// Package boltfile creates, opens and checks bbolt files that may be damaged.
//
// bbolt trusts its pages: on a bad file it panics, faults, loops, or silently goes back one commit.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
)

const pageSize = 4096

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
		if r := recover(); r != nil {
			err = damagef("a page cannot be read (%v)", r)
		}
	}()
	return use()
}

// Create makes a file at path unless one is there. A crash leaves it whole or absent.
func Create(path string, setUp func(*bolt.Tx) error) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path)+".new*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bolt.Open(temp.Name(), 0o600, &bolt.Options{PageSize: pageSize})
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(setUp), db.Close()); err != nil {
		return err
	}
	if err := publish(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

// publish prefers a link, which unlike a rename never replaces a file that another process made meanwhile.
func publish(temp, path string) error {
	if os.Link(temp, path) == nil {
		return nil
	}
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	return os.Rename(temp, path) // the file system has no hard links
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // it cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Open opens an existing file, and waits up to lockWait for its lock. torn reports that one of the
// two meta pages is bad, so that the last commit may be missing.
func Open(path string, readOnly bool, lockWait time.Duration) (db *bolt.DB, torn bool, err error) {
	if torn, err = precheck(path); err != nil {
		return nil, false, err
	}
	var file *os.File
	err = Guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, &bolt.Options{
			ReadOnly: readOnly, Timeout: lockWait, FreelistType: bolt.FreelistMapType, NoStatistics: true,
			OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
				file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
				return file, err
			},
		})
		return err
	})
	if err != nil && file != nil {
		_ = file.Close() // a panic in Open leaves the file open
	}
	return db, torn, err
}

func precheck(path string) (torn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	_, torn, err = newestMeta(file)
	return torn, err
}
