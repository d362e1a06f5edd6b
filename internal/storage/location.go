package storage

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"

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

// HighWaterMark names an append that a file is known to have had.
type HighWaterMark struct {
	Session string
	Seq     uint64
	// HashStart is the start of the chain's hash there. Keeping only that lets a mark fit in the file's inode, where it
	// costs the next sync one write less.
	HashStart [8]byte
}

// Is reports whether the mark is at this head of its session.
func (m HighWaterMark) Is(head Head) bool {
	return head.Seq == m.Seq && [8]byte(head.Hash[:]) == m.HashStart
}

// HighWaterMark returns the mark that was last noted on the file, or the zero one. It is kept in an extended attribute,
// so it survives when the file's content is overwritten.
func (l Location) HighWaterMark() HighWaterMark {
	note := filemeta.Note(l.Path)
	seq, size := binary.Uvarint(note)
	if size <= 0 || len(note) <= size+8 {
		return HighWaterMark{}
	}
	return HighWaterMark{Seq: seq, HashStart: [8]byte(note[size:]), Session: string(note[size+8:])}
}

// SetHighWaterMark notes an append on the file, if the file system has extended attributes.
func (l Location) SetHighWaterMark(at Stream) {
	filemeta.SetNote(l.Path, slices.Concat(binary.AppendUvarint(nil, at.Head.Seq), at.Head.Hash[:8], []byte(at.Session)))
}
