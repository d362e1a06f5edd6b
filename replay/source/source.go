// Package source finds recorded sessions in logs, transcript files and folders, and works through
// them in parallel, in order, and in bounded memory. It never changes or creates a file.
//
// [Find] and [FromLog] make a [Set], whose [Filter] narrows it. [Each], [Map] and [Summaries] go through its
// sessions, and the replays of package replay take it as it is.
//
// One bad file does not end the work: it is listed in the [Notes] that are returned. So a nil error means that
// everything was read only if Notes.Broken is empty too.
package source

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sources"
	"github.com/agentlog/agentlog/projector"
)

// Set is the places to read sessions from, and how to read them. It holds nothing open, and can be read many times.
//
//	Filter      Filter             narrows the set
//	Copies      Copies             what to read of a session that several places have
//	NewestFirst bool               reverses the order of a log's sessions
//	CheckFiles  bool               checks each log file as a whole, and includes the sessions that are otherwise hidden
//	Progress    func(done float64) is told what fraction of the work is done
//
//	Add(other *Set)                appends the places of another set
type Set = sources.Set

// Filter narrows a set. A session must meet every field that is set.
//
//	Sessions     []string          whole ids, or parts of ids that each match exactly one session
//	Descendants  bool              adds the children of those sessions, and theirs
//	NoPrograms   bool              leaves out the sessions whose turns are a program's steps
//	Since, Until time.Time         bound the start time: at or after Since, and before Until
//	Labels       map[string]string must all match; an empty value matches a session without the label
type Filter = sources.Filter

// Recording is one recorded session. One goroutine at a time can read it, until the function that was given it returns.
//
//	ID      string   the session's id
//	Source  string   the file that it is in, or the name that an open log was given
//
//	Events(ctx)      yields its events, which the caller must not change
//	Records(ctx)     yields its records, with their hash chain checked
//	Summary(ctx)     returns its summary, from the log's index if that is current
//	Verify(ctx)      checks and folds every event, and returns the head as far as the session is intact
//	Formers()        returns what transcript.Import needs to supersede the first release's imports
//	Broken(cause)    makes the error that has the session noted as broken, and lets the work go on
type Recording = sources.Recording

// Notes list what was not read, or was read with a warning.
//
//	Skipped  []Note  files in folders that are not transcripts
//	Broken   []Note  files and sessions that should have been read, and could not be
//	Warnings []Note  files that were read all the same, and links that were not followed
//	Undated  int     sessions that a filter on time left out because they record no time
type Notes = sources.Notes

// Note is an error, Err, about a file or a log, File. It is itself an error, which wraps Err.
type Note = sources.Note

// Copies says what is read of a session that several files or logs have.
type Copies = sources.Copies

// The ways to treat copies. The fullest copy is the one that totals count.
const (
	AllCopies      = sources.AllCopies
	DistinctCopies = sources.DistinctCopies // the fullest, and any other that has a reply which the fullest lacks
	FullestCopy    = sources.FullestCopy
)

var (
	// ErrStop is what a function returns to end [Each], [Map] or [Summaries] early, and without an error.
	ErrStop = sources.ErrStop
	// ErrAmbiguous means that a part of an id in Filter.Sessions matches several sessions.
	ErrAmbiguous = sources.ErrAmbiguous
)

// Find lists logs and transcript files, and the files in folders and below them. It follows links, and lists each file
// once. It fails if a path does not exist.
func Find(ctx context.Context, paths ...string) (*Set, error) { return sources.Find(ctx, paths...) }

// FindLog is [Find] for a path that must be a log.
func FindLog(path string) (*Set, error) { return sources.FindLog(path) }

// FromLog returns the set of an open log's sessions. name stands for the log in reports.
func FromLog(log eventlog.Log, name string) *Set { return sources.FromLog(log, name) }

// Each calls use with each session of the set, in order. An error from use ends the work, unless Recording.Broken
// made it.
func Each(ctx context.Context, s *Set, use func(*Recording) error) (Notes, error) {
	return sources.Each(ctx, s, use)
}

// Map calls work with each session of the set, on as many goroutines as there are cores. It calls use with each
// result, in order, on the caller's goroutine. A file that cannot be read is noted, and the work goes on.
func Map[T any](ctx context.Context, s *Set, work func(*Recording) T, use func(T) error) (Notes, error) {
	return sources.Map(ctx, s, work, use)
}

// Summaries is [Each] with each session's summary. The summaries are made in parallel, and a session whose summary
// cannot be made is noted as broken.
func Summaries(ctx context.Context, s *Set, use func(*Recording, projector.Summary) error) (Notes, error) {
	return sources.Summaries(ctx, s, use)
}
