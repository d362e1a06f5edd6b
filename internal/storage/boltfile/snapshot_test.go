//go:build linux || darwin

package boltfile_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/agentlog/agentlog/internal/storage/boltfile"
)

// Keeping the file's size and time stands for a change that comes just after a view has looked at them.
func TestAPanicAtTheStartOfAViewHangsNothing(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	nothing := func(*bolt.Tx) error { return nil }
	path := filepath.Join(t.TempDir(), "a.db")
	check(boltfile.Create(path, nothing))
	info, err := os.Stat(path)
	check(err)
	s, err := boltfile.OpenSnapshot(path)
	check(err)

	err = s.View(func(*bolt.Tx) error {
		check(os.WriteFile(path, make([]byte, info.Size()), 0o600))
		check(os.Chtimes(path, info.ModTime(), info.ModTime()))
		return s.View(nothing) // so that another transaction is open
	})
	if !errors.Is(err, boltfile.ErrStale) {
		t.Errorf("got %v", err)
	}
	check(s.Close())
}
