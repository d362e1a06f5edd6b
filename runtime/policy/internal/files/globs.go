package files

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/runtime/internal/pathtext"
	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
)

var special = strings.NewReplacer(`\`, "/", "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// Escape returns the glob that matches only a path. It takes a backslash for a Windows separator.
func Escape(name string) string { return special.Replace(name) }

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
	case isRooted(glob) || leaves(glob):
		glob, names = f.folder.cleanSlashed(glob), append(f.Names(true), f.Guesses()...)
	default:
		glob, names = path.Clean(glob), append(names, f.Guesses()...)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if f.folder.windows {
			return holds(strings.ToLower(glob), strings.ToLower(name))
		}
		return holds(glob, name)
	})
}

// holds reports whether a glob matches a path, or a folder that the path is in.
func holds(glob, name string) bool {
	return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(strings.TrimSuffix(glob, "/")+"/**", name)
}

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

// Covering returns the file with a name that the call's file may stand for, if it is a glob, or a folder that is changed
// with all that is in it. If whole is set, name is a path or the start of one. Otherwise it is the end of a path.
//
// Only what the call aims at counts. A glob of nothing but wildcards stands for a file only if name gives the whole
// path, and reading a whole folder stands for no file in it. Otherwise every search would read every secret.
func (f File) Covering(name string, whole bool) (covered File, ok bool) {
	if !f.Glob && (!f.Tree || !f.Write) || name == "" {
		return File{}, false
	}
	parts := strings.Split(f.place, "/")
	if whole {
		parts, ok = f.overlay(parts, strings.Split(f.folder.Named(name).place, "/"))
	} else {
		last := &parts[len(parts)-1]
		ok = f.Glob && !isAllWildcards(*last) && doublestar.MatchUnvalidated(*last, path.Base(name))
		*last = path.Base(name)
	}
	f.Path, f.Glob = strings.Join(parts, "/"), false
	return f.placed(), ok
}

// overlay puts the parts of a path in the place of the file's first parts, if those match them.
func (f File) overlay(parts, named []string) ([]string, bool) {
	if f.place == "." {
		return named, f.folder.Named(strings.Join(named, "/")).Inside()
	}
	if f.Glob && !isAllWildcards(parts[len(parts)-1]) && doublestar.MatchUnvalidated(f.place, strings.Join(named, "/")) {
		return named, true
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

// mayClimb reports whether a folder in a glob may be "..", as .* is to many shells.
func mayClimb(glob string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(glob), "/"), func(part string) bool {
		return part != ".." && strings.HasPrefix(part, ".") && doublestar.MatchUnvalidated(part, "..")
	})
}
