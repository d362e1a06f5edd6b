//go:build !linux && !darwin

package boltfile

import (
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"
)

// unlock keeps the lock. Windows, for one, would not let a writer resize a file that a reader has mapped.
func unlock(*os.File) error { return nil }

// copyOwner does nothing here: the file keeps its creator, and the rights that its folder grants.
func copyOwner(*os.File, os.FileInfo) error { return nil }

// hasLinks cannot tell here, so a file that has left its path is taken to be removed.
func hasLinks(os.FileInfo) bool { return false }

// openChecked opens a file for writing. It first opens it read-only to check the freelist, which bbolt trusts while it
// opens a file for writing.
func openChecked(path string) (*bolt.DB, *os.File, error) {
	db, file, err := open(path, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(checkUnlessNoted(file), db.Close()); err != nil {
		return nil, nil, err
	}
	return open(path, os.O_RDWR)
}
