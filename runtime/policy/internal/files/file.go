package files

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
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

// Names lists the paths that lead to the file. Two spellings of one file have the same first name.
//
// The absolute paths that the call did not spell are listed only if absolute is set, since a test such as
// contains("test") is not meant for the names of the folders above the working folder.
func (f File) Names(absolute bool) []string {
	names := []string{f.place, f.Path}
	if absolute && f.Inside() {
		names = append(names, f.folder.absolutes(f.place)...)
	}
	names = slices.Compact(names)
	if f.Tree {
		for _, name := range names {
			names = append(names, strings.TrimSuffix(name, "/")+"/")
		}
	}
	if f.folder.windows || isWindows(f.Path) {
		for _, name := range names {
			names = append(names, strings.ReplaceAll(name, "/", `\`))
		}
	}
	return names
}

// Guesses lists names that the file may have besides its [File.Names]. They count against a call, and never for it.
func (f File) Guesses() (names []string) {
	if f.Written != "" {
		names = append(names, f.Written)
	}
	if plain := path.Clean(f.Path); plain != f.Path { // to a tool that is no shell, ~/../x is x
		names = append(names, plain)
	}
	if len(f.folder.roots) == 0 {
		return names
	}
	// No session records its user's home, but the working folder is usually in it.
	switch dir := home.FindString(f.folder.roots[0].path); {
	case dir == "":
	case strings.HasPrefix(f.place+"/", "~/"):
		atHome := f.folder.Named(dir + f.place[1:])
		atHome.Tree = f.Tree
		names = append(names, atHome.Names(false)...)
	case isRooted(f.place):
		if rest, inside := f.folder.cut(f.place, dir); inside {
			names = append(names, path.Join("~", rest))
		}
	}
	return names
}
