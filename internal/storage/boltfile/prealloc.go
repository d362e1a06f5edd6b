package boltfile

import (
	"os"

	bolt "go.etcd.io/bbolt"
)

const (
	// The zeros reach half as far again as the pages in use, within these bounds. Each step slows one commit.
	minPrealloc, maxPrealloc = 256 << 10, 1 << 20
	// commitsBeforePrealloc is about as many commits as a short command makes. Such a command would gain nothing from
	// preallocation.
	commitsBeforePrealloc = 8
)

// Preallocator writes zeros ahead of the pages in use. bbolt grows a file sparsely, and a sync that must also allocate
// a block takes about three times as long.
type Preallocator struct {
	file    *os.File
	end     int64 // the end of the zeros written so far
	commits int
}

// Extend writes more zeros if few are left. The committer calls it after a successful commit. It only saves time, so it
// ignores errors, which the next commit will meet.
func (r *Preallocator) Extend(w *Writer) {
	if r.commits++; r.commits <= commitsBeforePrealloc {
		return
	}
	var used int64
	err := w.View(func(tx *bolt.Tx) error {
		used = tx.Size()
		return nil
	})
	if err != nil || r.end-used > minPrealloc/4 {
		return
	}
	info, err := r.file.Stat()
	if err != nil {
		return
	}
	limit := min(used+min(max(used/2, minPrealloc), maxPrealloc), info.Size())
	for r.end = max(r.end, used); r.end < limit; {
		n, err := r.file.WriteAt(zeros[:min(int64(len(zeros)), limit-r.end)], r.end)
		if r.end += int64(n); err != nil {
			return
		}
	}
}

// zeros is as much as is written at once. Linux keeps a larger write in larger folios, which make each later write slower.
var zeros [64 << 10]byte
