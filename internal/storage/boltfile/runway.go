package boltfile

import (
	"os"

	bolt "go.etcd.io/bbolt"
)

const (
	runwaySize = 256 << 10
	// briefCommits are as many as a command makes that only passes through a log, and has no use for a runway.
	briefCommits = 8
)

// Runway writes zeros ahead of the pages in use. bbolt grows a file by a hole, and a sync that must also
// give a page of that its block takes about three times as long.
type Runway struct {
	file    *os.File
	end     int64 // of what has been written
	commits int
}

// Extend is for the writer, after a commit that has succeeded. It only saves time, so it leaves its errors for a commit to meet.
func (r *Runway) Extend(w *Writer) {
	if r.commits++; r.commits <= briefCommits {
		return
	}
	var used int64
	err := w.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	})
	if err != nil || r.end-used > runwaySize/4 {
		return
	}
	info, err := r.file.Stat()
	if err != nil {
		return
	}
	// A page at a time, or Linux keeps them in large folios, which make each later write slower.
	blank := make([]byte, pageSize)
	for r.end = max(r.end, used); r.end+pageSize <= min(used+runwaySize, info.Size()); r.end += pageSize {
		if _, err := r.file.WriteAt(blank, r.end); err != nil {
			return
		}
	}
}
