package files

import (
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var starsAndEscapes = regexp.MustCompile(`\*\*/|\*|\\(.)`)

// shortestName is what a glob matches when each of its stars stands for nothing.
func shortestName(glob string) string { return starsAndEscapes.ReplaceAllString(glob, "$1") }

// Shortest is the file that a glob names when each of its stars stands for nothing, such as .env for .env*.
// A part that has nothing but wildcards stays as it is.
func (f File) Shortest() File {
	if !f.Glob {
		return f
	}
	parts := strings.Split(f.Path, "/")
	for i, part := range parts {
		if short := shortestName(part); strings.Trim(short, ".") != "" {
			parts[i] = short
		}
	}
	f.Path, f.Glob = strings.Join(parts, "/"), false
	return f.placed()
}

// Covering returns the file that has the given name, if the call's file may stand for it. A glob may, and so may a
// folder that is changed with all that is in it. If whole is set, name is a path or the start of one. Otherwise it is
// the end of a path.
//
// Only what the call aims at counts. A glob of nothing but wildcards stands for a file only if name gives the whole
// path, and reading a whole folder stands for no file in it. Otherwise every search would count as reading every
// secret.
func (f File) Covering(name string, whole bool) (covered File, ok bool) {
	if !f.standsForOthers() || name == "" {
		return File{}, false
	}
	if twin, atHome := f.homeTwin(); atHome && isAtHome(f.place) && whole && !NamesHome(name) {
		if covered, ok = twin.Covering(name, whole); ok {
			return covered, true
		}
	}
	parts := strings.Split(f.place, "/")
	if whole {
		parts, ok = f.overlay(parts, strings.Split(f.placeOf(name), "/"))
	} else {
		last := &parts[len(parts)-1]
		ok = f.Glob && !isAllWildcards(*last) && doublestar.MatchUnvalidated(*last, path.Base(name))
		*last = path.Base(name)
	}
	f.Path, f.Glob = strings.Join(parts, "/"), false
	return f.placed(), ok
}

func (f File) standsForOthers() bool { return f.Glob || f.Tree && f.Write }

// placeOf places a policy's path. One that begins with ~ is made absolute, unless the file's path begins so too.
func (f File) placeOf(name string) string {
	named := f.folder.Named(name)
	if twin, ok := named.homeTwin(); ok && isAtHome(named.place) && !isAtHome(f.place) {
		return twin.place
	}
	return named.place
}

// maxDepth is how many of a path's last parts are tried as the place where a glob's ** ends.
const maxDepth = 16

// coveredBy lists files that a glob matches, and that the call's file may stand for. See [File.Covering].
func (f File) coveredBy(g glob) (found []File) {
	if !f.standsForOthers() {
		return nil
	}
	if covered, ok := f.Covering(g.shortest, strings.Contains(g.text, "/")); ok {
		found = append(found, covered)
	}
	// What follows a ** may begin at any part that the call aims at, as .aws/credentials does in ~/.aws/cred*.
	stars := strings.LastIndex(g.text, "**/")
	if stars < 0 {
		return found
	}
	parts, rest := strings.Split(f.place, "/"), shortestName(g.text[stars:])
	for i := max(1, len(parts)-maxDepth); i < len(parts); i++ {
		if isAllWildcards(parts[i]) {
			continue
		}
		if covered, ok := f.Covering(strings.Join(parts[:i], "/")+"/"+rest, true); ok && covered.matches(g) {
			found = append(found, covered)
		}
	}
	return found
}

// overlay puts the parts of a path in the place of the file's first parts, if those match them.
func (f File) overlay(parts, named []string) ([]string, bool) {
	if f.place == "." {
		return named, f.folder.Named(strings.Join(named, "/")).Inside()
	}
	if f.Glob && !isAllWildcards(parts[len(parts)-1]) && doublestar.MatchUnvalidated(f.place, strings.Join(named, "/")) {
		// A ** that starts in the working folder does not lead out of it.
		return named, f.Unknown || !f.Inside() || f.folder.Named(strings.Join(named, "/")).Inside()
	}
	for i, part := range parts[:min(len(parts), len(named))] {
		hidden := named[i] == "" || named[i][0] == '.' || named[i] == "~" // from a shell's bare star
		matches := f.Glob && (part != "**" || f.Write) && (!hidden || !isAllWildcards(part)) && doublestar.MatchUnvalidated(part, named[i])
		if part != named[i] && !matches {
			return nil, false
		}
	}
	if len(named) > len(parts) {
		return named, f.Tree && f.Write
	}
	return append(named, parts[len(named):]...), true
}

// isAllWildcards is true of * and *.*, but not of .*, which aims at hidden files.
func isAllWildcards(part string) bool {
	return !strings.HasPrefix(part, ".") && strings.Trim(part, "*?.") == ""
}
