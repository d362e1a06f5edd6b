package source

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/replay/transcript"
)

// Note is something to tell the user about a file. As an error, it wraps Err.
type Note struct {
	// File is a path, or the name that an open log was given.
	File string
	Err  error
}

func (n Note) Error() string { return n.File + ": " + n.Reason() }

func (n Note) Unwrap() error { return n.Err }

// Notes list what was not read, or was read with a warning.
type Notes struct {
	// Skipped are the files in folders that are not transcripts, except boilerplate such as a LICENSE or a README.
	Skipped []Note
	// Broken are the files and the sessions that should have been read, and could not be.
	Broken []Note
	// Warnings are about files that were read all the same, and links that were not followed.
	Warnings []Note
	// Undated counts the sessions that a filter on time left out because they record none.
	Undated int
}

func (n Note) isLikelyTranscript() bool {
	return errors.Is(n, transcript.ErrUnknownFormat) || hasTranscriptName(n.File) && !errors.Is(n, transcript.ErrEmpty)
}

func (n *Notes) add(note Note, named bool) {
	switch {
	case note.Err == nil:
	case errors.Is(note.Err, errNotFollowed):
		n.Warnings = append(n.Warnings, note)
	case errors.Is(note.Err, transcript.ErrNotTranscript) && !named:
		if !isBoilerplate(note.File) {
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

// Reason returns a note's text without the file's name, which a log's errors begin with.
func (n Note) Reason() string { return strings.TrimPrefix(n.Err.Error(), n.File+": ") }

// Strict returns the notes as a check should treat them: anything that seems to be a transcript and was not read is
// broken.
func (n Notes) Strict() Notes {
	n.Broken = slices.Clone(n.Broken)
	without := func(notes []Note, isMissed func(Note) bool) (rest []Note) {
		for _, note := range notes {
			if isMissed(note) {
				n.Broken = append(n.Broken, note)
			} else {
				rest = append(rest, note)
			}
		}
		return rest
	}
	n.Skipped = without(n.Skipped, Note.isLikelyTranscript)
	n.Warnings = without(n.Warnings, func(note Note) bool {
		return errors.Is(note, transcript.ErrSessionLost) || errors.Is(note, errNotFollowed)
	})
	return n
}
