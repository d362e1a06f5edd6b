package files

import (
	"path"
	"slices"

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
