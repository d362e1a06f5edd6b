// Package source finds recorded sessions in logs, transcript files and folders, and works through
// them in parallel, in order, and in bounded memory. It never changes or creates a file.
package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

// Set is the places to read sessions from, and how to read them.
type Set struct {
	Filter Filter
	// NewestFirst reverses the order of a log's sessions, and spares listing them all before the first.
	NewestFirst bool
	// CheckFiles has each log file checked as a whole before its sessions are read, and takes in
	// the sessions that a later import has superseded.
	CheckFiles bool
	// Progress is told, as work goes on, what fraction of it is done.
	Progress func(done float64)

	files    []file
	passed   []Note // what the search of folders could not go into
	outcomes runOutcomes
}

type file struct {
	path  string
	size  int64
	named bool         // the caller gave it, and did not just give its folder
	data  []byte       // of a pipe, which can be read only once
	isLog bool         // whatever it looks like
	log   eventlog.Log // already open
}

// maxFiles stops a search that was pointed at a whole disk.
const maxFiles = 1_000_000

// Find lists logs and transcript files, and the files in folders and below them.
func Find(paths ...string) (*Set, error) {
	s := new(Set)
	for _, path := range paths {
		if err := s.add(path); err != nil {
			return nil, err
		}
	}
	seen := map[string]bool{}
	s.files = slices.DeleteFunc(s.files, func(f file) bool { // sources may overlap
		abs, err := filepath.Abs(f.path)
		again := err == nil && seen[abs]
		seen[abs] = true
		return again
	})
	s.outcomes = findOutcomes(s.files)
	return s, nil
}

// FindLog is [Find] for a path that must be a log.
func FindLog(path string) (*Set, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, Note{path, cause(err)}
	}
	return &Set{files: []file{{path: path, size: info.Size(), named: true, isLog: true}}}, nil
}

// FromLog is the set of an open log's sessions. name stands for the log in reports.
func FromLog(log eventlog.Log, name string) *Set {
	return &Set{files: []file{{path: name, size: 1, named: true, log: log}}}
}

// Add puts the places of another set after those that this one has.
func (s *Set) Add(other *Set) {
	s.files, s.passed = append(s.files, other.files...), append(s.passed, other.passed...)
	if s.outcomes == nil {
		s.outcomes = runOutcomes{}
	}
	maps.Copy(s.outcomes, other.outcomes)
}

// Exclude drops a file from the set, such as the log that the rest is to be imported into.
func (s *Set) Exclude(path string) {
	excluded, err := os.Stat(path)
	s.files = slices.DeleteFunc(s.files, func(f file) bool {
		if err != nil || f.size != excluded.Size() {
			return false
		}
		info, err := os.Stat(f.path)
		return err == nil && os.SameFile(info, excluded)
	})
}

func (s *Set) add(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return Note{path, cause(err)}
	case info.IsDir():
		return filepath.WalkDir(path+string(filepath.Separator), s.visit) // the separator follows a link
	case info.Mode().IsRegular():
		s.files = append(s.files, file{path: path, size: info.Size(), named: true})
		return nil
	}
	data, err := readAll(path, 0)
	if err != nil {
		return Note{path, cause(err)}
	}
	s.files = append(s.files, file{path: path, size: int64(len(data)), named: true, data: data})
	return nil
}

var errNotFile = fmt.Errorf("%w: it is not a regular file, and links to folders are not followed", transcript.ErrNotTranscript)

func (s *Set) visit(path string, entry fs.DirEntry, err error) error {
	var info fs.FileInfo
	switch {
	case err == nil && entry.IsDir() && entry.Name() == ".git":
		return fs.SkipDir
	case err == nil && (entry.IsDir() || entry.Type() == fs.ModeSocket): // an open log has its socket beside it
		return nil
	case len(s.files) == maxFiles:
		return fmt.Errorf("there are more than %d files to look at; name a smaller folder", maxFiles)
	case err == nil:
		if info, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
			err = errNotFile
		}
	}
	if err != nil {
		s.passed = append(s.passed, Note{path, cause(err)})
	} else {
		s.files = append(s.files, file{path: path, size: info.Size()})
	}
	return nil
}

// cause drops the operation and the path from an error, for a message that names the path itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (f file) head() ([]byte, error) {
	if f.data != nil {
		return f.data[:min(len(f.data), eventlog.SniffLen)], nil
	}
	return readUpTo(f.path, eventlog.SniffLen, eventlog.SniffLen)
}

func (f file) content() ([]byte, error) {
	if f.data != nil {
		return f.data, nil
	}
	return readAll(f.path, f.size)
}

func readAll(path string, size int64) ([]byte, error) {
	if size > transcript.MaxSize {
		return nil, transcript.ErrTooLarge
	}
	return readUpTo(path, size, transcript.MaxSize+1)
}

func readUpTo(path string, expected, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	buf := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	_, err = buf.ReadFrom(io.LimitReader(f, limit))
	return buf.Bytes(), err
}

// Note is something to tell the user about a file.
type Note struct {
	File string
	Err  error
}

// Reason is the error's text without the file's name, which a log's errors begin with.
func (n Note) Reason() string { return strings.TrimPrefix(n.Err.Error(), n.File+": ") }

func (n Note) Error() string { return n.File + ": " + n.Reason() }

func (n Note) Unwrap() error { return n.Err }

// Notes are what went by the way while a set was read.
type Notes struct {
	// Skipped are the files in folders that are no transcripts.
	Skipped []Note
	// Broken are the files that should have been read, and could not be.
	Broken   []Note
	Warnings []Note
	// Undated counts the sessions that a filter on time left out because they record none.
	Undated int
}
