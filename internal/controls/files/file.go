package files

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/trace"
)

// File is a file that a call names. Its Path is absolute if the call spells it so, and otherwise starts at the working
// folder.
type File struct {
	trace.File
	// Written is the path just as a tool's argument has it, if that is not Path.
	Written string

	folder *Folder
	// place is the same for every spelling of one file. It is relative for a file inside the working folder.
	place string
}

func (f File) placed() File {
	f.place = f.Path
	if startsUpward(f.place) {
		if absolutes := f.folder.absolutes(f.place); len(absolutes) > 0 {
			f.place = absolutes[0]
		}
	}
	if relative := f.folder.relative(f.place); relative != "" {
		f.place = relative
	}
	return f
}

// Inside reports whether the file is in the working folder.
func (f File) Inside() bool { return !isRooted(f.place) && !startsUpward(f.place) }

// KnownTail returns the file that this one is if the unknown folder at its start is the working folder, such as
// deploy/x for $ROOT/deploy/x. It reports false if the start is known, or if nothing after it is.
func (f File) KnownTail() (tail File, ok bool) {
	if !f.startsUnknown() {
		return File{}, false
	}
	parts := strings.Split(f.place, "/")
	known := slices.IndexFunc(parts, func(part string) bool { return !isAllWildcards(unknownAsStar(part)) })
	if known < 0 {
		return File{}, false
	}
	f.Path, f.Written = strings.Join(parts[known:], "/"), ""
	f.Unknown = strings.Contains(f.Path, trace.UnknownPart)
	return f.placed(), true
}

// startsUnknown reports whether nothing is known of the first part of the file's path.
func (f File) startsUnknown() bool {
	first, _, _ := strings.Cut(f.place, "/")
	return f.Unknown && strings.Contains(first, trace.UnknownPart) && isAllWildcards(unknownAsStar(first))
}

func unknownAsStar(name string) string { return strings.ReplaceAll(name, trace.UnknownPart, "*") }

// HasGuesses reports whether the file may have a name that is not certain.
func (f File) HasGuesses() bool { return len(f.guesses()) > 0 }
