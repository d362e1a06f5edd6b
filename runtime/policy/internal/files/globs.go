package files

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/runtime/internal/pathtext"
	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
)

// Globs is a list of doublestar globs with exceptions, as in a .gitignore file. One without a slash is for a name
// at any depth, one for a folder holds all that is in it, and one that begins with ! is an exception to all the others.
type Globs struct{ wanted, excepted []string }

// ParseGlobs reads a list of globs.
func ParseGlobs(list ...string) (g Globs, err error) {
	for _, text := range list {
		glob, excepted := strings.CutPrefix(text, "!")
		globs, ok := pathtext.Alternatives(strings.TrimSuffix(glob, "/"))
		if !ok || slices.Contains(globs, "") {
			return g, fmt.Errorf("%.60q is not a valid glob", text)
		}
		if excepted {
			g.excepted = append(g.excepted, globs...)
		} else {
			g.wanted = append(g.wanted, globs...)
		}
	}
	return g, nil
}

// Match reports whether a file is one that the globs name, or may be.
func (g Globs) Match(f File) bool {
	if f.Unknown {
		f.Glob, f.Path = true, strings.ReplaceAll(f.Path, trace.UnknownPart, "*")
		f = f.placed()
	}
	if slices.ContainsFunc(g.excepted, f.matches) {
		return false
	}
	shortest := f.Shortest()
	return slices.ContainsFunc(g.wanted, func(glob string) bool {
		if f.matches(glob) || f.Glob && shortest.matches(glob) {
			return true
		}
		covered, ok := f.Covering(shortestName(glob), strings.Contains(glob, "/"))
		return ok && !slices.ContainsFunc(g.excepted, covered.matches)
	})
}

// matches takes the file's path as plain text, even if it is a glob itself.
func (f File) matches(glob string) bool {
	names := []string{f.place}
	switch {
	case !strings.Contains(glob, "/"):
		glob = "**/" + glob
	case isRooted(glob) || startsUpward(glob):
		glob, names = f.folder.cleanSlashed(glob), append(f.Names(true), f.Guesses()...)
	default:
		glob, names = path.Clean(glob), append(names, f.Guesses()...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if f.folder.windows {
			return matchesPathOrParent(strings.ToLower(glob), strings.ToLower(name))
		}
		return matchesPathOrParent(glob, name)
	})
}

// matchesPathOrParent reports whether a glob matches a path, or a folder that the path is in.
func matchesPathOrParent(glob, name string) bool {
	return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(strings.TrimSuffix(glob, "/")+"/**", name)
}
