package boltfile

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/atomicfile"
)

// MovesOpenFiles is false where a file must be closed to be renamed or replaced.
const MovesOpenFiles = runtime.GOOS != "windows"

const tempSuffix = ".draft"

// Create makes a file at path unless one is there. A crash leaves it whole or absent.
func Create(path string, setUp func(*bolt.Tx) error) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temp, err := createBeside(path, ".new", setUp)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if err := atomicfile.Publish(temp, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return atomicfile.SyncFolder(path)
}

// CreateTemp makes a temporary bbolt file that is to be renamed to path. It first removes earlier temporary files for
// that path, since one left by a crash holds a copy of events.
func CreateTemp(path string, setUp func(*bolt.Tx) error) (temp string, err error) {
	if err := RemoveTemps(path); err != nil {
		return "", err
	}
	return createBeside(path, tempSuffix, setUp)
}

// RemoveTemps removes the files that [CreateTemp] has made for a path. If a file is at that path, the caller must hold
// its lock.
func RemoveTemps(path string) error {
	entries, err := os.ReadDir(filepath.Dir(path))
	for _, entry := range entries {
		random, isTemp := strings.CutPrefix(entry.Name(), hiddenName(path, tempSuffix))
		if _, notNumber := strconv.ParseUint(random, 10, 64); isTemp && notNumber == nil && err == nil {
			err = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
	return err
}

func hiddenName(path, kind string) string { return "." + filepath.Base(path) + kind }

func createBeside(path, kind string, setUp func(*bolt.Tx) error) (string, error) {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), hiddenName(path, kind))
	if err != nil {
		return "", err
	}
	var db *bolt.DB
	if err = temp.Close(); err == nil {
		db, err = bolt.Open(temp.Name(), 0o600, &bolt.Options{PageSize: pageSize})
	}
	if err == nil {
		err = errors.Join(db.Update(setUp), db.Close())
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(temp.Name()))
	}
	return temp.Name(), nil
}

// CopyTo copies the bytes of the open file, and gives the copy the name path by [atomicfile.Publish] or [Replace].
// No commit may be under way.
func (w *Writer) CopyTo(path string, publish func(temp, path string) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), hiddenName(path, tempSuffix))
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, io.NewSectionReader(w.file, 0, math.MaxInt64))
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return publish(temp.Name(), path)
}

// TrimAndSync cuts off the room that bbolt has set aside at the end of a closed file, and syncs the file.
func TrimAndSync(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	m, _, err := newestMeta(file)
	if err == nil {
		err = file.Truncate(int64(m.pages * pageSize))
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Replace puts a file in the place of the one at path, with its owner and its mode.
func Replace(temp, path string) error {
	if err := CopyAccess(temp, path); err != nil {
		return err
	}
	return atomicfile.Replace(temp, path)
}

// CopyAccess gives a temporary file the owner and the mode of the file at path, and syncs it.
func CopyAccess(temp, path string) error {
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(temp, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(copyOwner(file, old), file.Chmod(old.Mode().Perm()), file.Sync(), file.Close())
}
