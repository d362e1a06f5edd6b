package storage

import (
	"context"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/storage/filemeta"
)

// Location is where a log's file is. Its methods use what the file system keeps about the file outside its content,
// which is how package copymark recognizes a copy.
type Location struct {
	Name string // the path as the user gave it, for messages
	Path string // the resolved path, which is the same in every process and after a change of directory
}

// Locate makes a path absolute and follows its links. A path that leads nowhere is kept as it is, so that opening it
// reports why.
func Locate(path string) Location {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Location{path, path}
	}
	if dir, err := os.Getwd(); err == nil && !filepath.IsAbs(resolved) {
		// filepath.Abs would take ".." the wrong way if the working directory was entered through a link.
		if dir, err := filepath.EvalSymlinks(dir); err == nil {
			resolved = filepath.Join(dir, resolved)
		}
	}
	return Location{path, resolved}
}

// Identity implements eventlog.Upkeep.
func (l Location) Identity(context.Context) (string, error) { return filemeta.Identity(l.Path), nil }

// HighWaterMark returns the append that was last noted on the file, or the zero Stream. The mark is an extended
// attribute, so it survives when the file's content is overwritten.
func (l Location) HighWaterMark() (mark Stream) {
	if json.Unmarshal(filemeta.Note(l.Path), &mark) != nil {
		return Stream{}
	}
	return mark
}

// SetHighWaterMark notes an append on the file, if the file system has extended attributes.
func (l Location) SetHighWaterMark(mark Stream) {
	note, _ := json.Marshal(mark) // a Stream is plain data
	filemeta.SetNote(l.Path, note)
}
