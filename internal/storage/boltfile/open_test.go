//go:build linux || darwin

package boltfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// Leaving out the checks of TryOpen stands for damage that comes just after them.
func TestAPanicInOpeningKeepsNoLock(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "a.db")
	check(Create(path, func(*bolt.Tx) error { return nil }))
	whole, err := os.ReadFile(path)
	check(err)
	metaOnly := make([]byte, len(whole))
	copy(metaOnly, whole[:firstPage*pageSize])
	check(os.WriteFile(path, metaOnly, 0o600))
	if _, _, err := open(path, os.O_RDWR); !errors.As(err, new(Damage)) {
		t.Fatalf("with no list of free pages: %v", err)
	}

	check(os.WriteFile(path, whole, 0o600))
	db, _, err := TryOpen(path)
	check(err)
	check(db.Close())
}
