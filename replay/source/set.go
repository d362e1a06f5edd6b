package source

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Set is the places to read sessions from, and how to read them. It holds nothing open, and can be gone through again.
type Set struct {
	Filter Filter
	Copies Copies
	// NewestFirst reverses the order of a log's sessions. The first can then be delivered before all have been listed.
	NewestFirst bool
	// CheckFiles is for verifying. It has each log file checked as a whole before its sessions are read. It also
	// includes what is otherwise hidden: a log's own streams, and the sessions that a later import has superseded.
	CheckFiles bool
	// Skim makes work faster that needs only [Recording.Summary] and [Recording.Skim]. Transcripts are read without their
	// long texts, and read a second time if the texts are wanted after all.
	Skim bool
	// Progress is told, as work goes on, what fraction of it is done.
	Progress func(done float64)

	files       []file
	unreadable  []Note // what the search of folders could not go into
	outcomes    runOutcomes
	sourcesByID sourcesByID // If this is not nil, each scan adds to it.
}

// Find lists logs and transcript files, and the files in folders and below them. It follows links, and lists each file
// once. It fails if a path is not there.
func Find(ctx context.Context, paths ...string) (*Set, error) {
	found := search{seen: map[string]bool{}}
	for _, path := range paths {
		if err := found.add(ctx, path); err != nil {
			return nil, err
		}
	}
	s := &Set{files: found.files, unreadable: found.unreadable}
	s.files = withoutCompressedCopies(s.files)
	s.files = groupRollouts(s.files)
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

// Add appends the files and logs of another set.
func (s *Set) Add(other *Set) {
	s.files, s.unreadable = append(s.files, other.files...), append(s.unreadable, other.unreadable...)
	if s.outcomes == nil {
		s.outcomes = runOutcomes{}
	}
	maps.Copy(s.outcomes, other.outcomes)
}

// Several reports whether the set has more than one file or log, and so may have one session twice.
func (s *Set) Several() bool { return len(s.files) > 1 }

// Only returns a set of just the named files and logs, as Recording.Source names them, with no filter.
func (s *Set) Only(sources ...string) *Set {
	others := func(f file) bool { return !slices.Contains(sources, f.path) }
	return &Set{files: slices.DeleteFunc(slices.Clone(s.files), others), outcomes: s.outcomes}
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
