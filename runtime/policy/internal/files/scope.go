package files

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxStars bounds the stars of a scope's entry, since each one doubles the ways to match it.
const maxStars = 10

// stars finds what [widenStars] must look at: an escape, a class, and a run of stars with the slashes around it.
var stars = regexp.MustCompile(`\\.|\[[^\]]*\]|(?:^|/)(?:\*\*+(?:/|$))+|\*+`)

// CheckEntry checks an entry of a scope.
func CheckEntry(entry string) error {
	if !doublestar.ValidatePattern(entry) && !isWindows(entry) || strings.ContainsAny(entry, "{}") {
		return fmt.Errorf("%.60q is not a valid glob", entry)
	}
	if strings.Count(widenStars(entry), anyText) > maxStars {
		return fmt.Errorf("%.60q has more than %d stars", entry, maxStars)
	}
	return nil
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
	if isWindows(entry) {
		entry = f.folder.clean(entry)
	}
	entry = f.folder.cleanSlashed(entry)
	names := []string{f.place}
	if isRooted(f.Path) {
		names = append(names, f.Path)
	}
	if f.Inside() {
		names = append(names, f.folder.absolutes(f.place)...)
	}
	entries := []string{entry}
	if startsUpward(entry) { // the file's place is absolute, if the folder is known
		entries = append(entries, f.folder.Named(entry).place)
	}
	return slices.ContainsFunc(entries, func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return within(name, entry) })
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
	return matchesPathOrParent(widenStars(entry), name) || isAllOfIt && name == folder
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
