package files

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
)

// maxStars bounds the stars of a scope's entry, since each one doubles the ways to match it.
const maxStars = 10

// stars finds what [widenStars] must look at: an escape, a class, and a run of stars with the slashes around it.
var stars = regexp.MustCompile(`\\.|\[[^\]]*\]|(?:^|/)(?:\*\*+(?:/|$))+|\*+`)

// CheckEntry checks an entry of a scope.
func CheckEntry(entry string) error {
	globs, ok := entryGlobs(entry)
	if !ok {
		return fmt.Errorf("%.60q is not a valid glob", entry)
	}
	if slices.ContainsFunc(globs, func(glob string) bool { return strings.Count(widenStars(glob), anyText) > maxStars }) {
		return fmt.Errorf("%.60q has more than %d stars", entry, maxStars)
	}
	return nil
}

// entryGlobs returns the globs that an entry stands for. It reports false if the entry is not valid.
func entryGlobs(entry string) ([]string, bool) {
	if isWindows(entry) || strings.HasPrefix(withTilde(entry), `~\`) {
		entry = pathtext.ForwardSlashes(strings.TrimPrefix(entry, `\\?\`))
	}
	return alternatives(cmp.Or(entry, "."))
}

// anyText is the doublestar glob for any text, with or without slashes.
const anyText = "{*,*/**/*}"

// widenStars rewrites an entry so that its * takes in slashes. A ** between slashes still stands for whole folders.
func widenStars(entry string) string {
	return stars.ReplaceAllStringFunc(entry, func(found string) string {
		if strings.Trim(found, "*") == "" {
			return anyText
		}
		return found
	})
}

// Within reports whether the file is certain to be inside an entry of a scope: a file, a folder, or a glob of either.
// A wildcard never stands for the way out of the working folder, or for the root.
func (f File) Within(entry string) bool {
	if f.Unknown {
		return false
	}
	names := []string{f.place}
	if isRooted(f.Path) {
		names = append(names, f.Path)
	}
	if f.Inside() {
		names = append(names, f.folder.absolutes(f.place)...)
	}
	var globs []string
	written, _ := entryGlobs(entry) // it has been checked
	for _, glob := range written {
		glob = f.folder.cleanSlashed(glob)
		globs = append(globs, glob)
		if startsUpward(glob) { // the file's place is absolute, if the folder is known
			globs = append(globs, f.folder.Named(glob).place)
		} else if twin, ok := f.folder.homeTwin(glob); ok && isAtHome(glob) {
			globs = append(globs, twin)
		}
	}
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return within(f.folder.foldCase(name), f.folder.foldCase(glob)) })
	})
}

func within(name, entry string) bool {
	if exitPrefix(entry) != exitPrefix(name) {
		return false
	}
	if rest := strings.TrimPrefix(entry+"/", exitPrefix(entry)); rest == "./" || strings.Trim(rest, "/") == "" {
		return true
	}
	folder, isAllOfIt := strings.CutSuffix(entry, "/*")
	wide := widenStars(entry)
	return matchesPathOrParent(wide, longestLiteral(wide), name) || isAllOfIt && name == folder
}

// exitPrefix is the start of a clean path that takes it out of the working folder, such as / or ../../, if it has one.
func exitPrefix(name string) (prefix string) {
	switch {
	case hasDrive(name):
		return name[:2]
	case isRooted(name):
		return name[:1]
	}
	for strings.HasPrefix(name[min(len(prefix), len(name)):]+"/", "../") {
		prefix += "../"
	}
	return prefix
}
