package source

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/agentlog/agentlog/replay/transcript"
)

// Note is something to tell the user about a file. As an error, it wraps Err.
type Note struct {
	// File is a path, or the name that an open log was given.
	File string
	Err  error
}

// Reason is the error's text without the file's name, which a log's errors begin with.
func (n Note) Reason() string { return strings.TrimPrefix(n.Err.Error(), n.File+": ") }

func (n Note) Error() string { return n.File + ": " + n.Reason() }

func (n Note) Unwrap() error { return n.Err }

// Notes are what went by the way while a set was read.
type Notes struct {
	// Skipped are the files in folders that are no transcripts, apart from such as a LICENSE or a README.
	Skipped []Note
	// Broken are the files and the sessions that should have been read, and could not be.
	Broken []Note
	// Warnings are about files that were read all the same.
	Warnings []Note
	// Undated counts the sessions that a filter on time left out because they record none.
	Undated int
}

// Missed are the notes, apart from Broken, of what seems to be a transcript and was not read. A check that has any
// cannot vouch for its sources.
func (n Notes) Missed() (missed []Note) {
	for _, note := range n.Skipped {
		if errors.Is(note, transcript.ErrUnknownFormat) || hasTranscriptName(note.File) && !errors.Is(note, transcript.ErrEmpty) {
			missed = append(missed, note)
		}
	}
	for _, note := range n.Warnings {
		if errors.Is(note, transcript.ErrSessionLost) {
			missed = append(missed, note)
		}
	}
	return missed
}

func (n *Notes) add(note Note, named bool) {
	switch {
	case note.Err == nil:
	case errors.Is(note.Err, transcript.ErrNotTranscript) && !named:
		if !isPaperwork(note.File) {
			n.Skipped = append(n.Skipped, note)
		}
	default:
		n.Broken = append(n.Broken, note)
	}
}

// cause drops the operation and the path from an error, for a message that names the path itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
