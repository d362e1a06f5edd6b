// Package peek looks into files and folders that an agent's command may have replaced with anything. It reads a bounded
// amount, never waits on a pipe, and takes whatever it cannot read for empty.
package peek

import (
	"io"
	"os"
)

// File returns up to limit bytes from the start of a regular file.
func File(path string, limit int64) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	content, _ := io.ReadAll(io.LimitReader(f, limit))
	return content
}

// Folder returns up to limit entries of a folder, in no order.
func Folder(path string, limit int) []os.DirEntry {
	f, err := os.Open(path + "/.") // which fails for a pipe, where opening would hang
	if err != nil {
		return nil
	}
	defer f.Close()
	entries, _ := f.ReadDir(limit)
	return entries
}
