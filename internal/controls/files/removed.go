package files

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/trace"
)

// Removed lists the files that are removed, of those that a call writes. A folder that loses only some of its files is
// listed as the glob folder/**. If a folder above the working folder goes, the working folder is listed too.
func Removed(written []File) (removed []File) {
	for _, f := range written {
		switch f.Removal {
		case trace.RemovesNothing:
		case trace.RemovesSome:
			if !f.Glob {
				f.Path = Escape(f.Path)
			}
			f.Path, f.Glob, f.Tree = path.Join(f.Path, "**"), true, false
			removed = append(removed, f.placed())
		case trace.RemovesAll:
			if removed = append(removed, f); f.holdsWorkingFolder() {
				f.Path, f.Written, f.Glob = ".", "", false
				removed = append(removed, f.placed())
			} else if inside, ok := f.inUnusualHome(); ok {
				removed = append(removed, inside)
			}
		}
	}
	return removed
}

// holdsWorkingFolder reports whether a tree that starts outside the working folder has that folder in it.
func (f File) holdsWorkingFolder() bool {
	if twin, ok := f.homeTwin(); ok && isAtHome(f.place) {
		if f = twin; f.place == "." {
			return f.Tree
		}
	}
	if !f.Tree || f.Unknown || f.Inside() {
		return false
	}
	glob := f.place
	if !f.Glob {
		glob = Escape(glob)
	}
	return slices.ContainsFunc(f.folder.absolutes("."), func(root string) bool { return f.folder.matchesAny(glob, "", root) })
}

// inUnusualHome takes ~/app/x for x, if the working folder ends in /app and its path does not show where home is.
func (f File) inUnusualHome() (inside File, ok bool) {
	if f.folder.home != "" || !isAtHome(f.place) {
		return File{}, false
	}
	for _, root := range f.folder.absolutes(".") {
		for more := true; more; _, root, more = strings.Cut(root, "/") {
			if rest, found := f.folder.cut(f.place, "~/"+root); found && root != "" {
				f.Path, f.Written = rest, ""
				return f.placed(), true
			}
		}
	}
	return File{}, false
}
