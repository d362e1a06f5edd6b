package files

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/internal/pathtext"
)

// Globs is a list of doublestar globs with exceptions, as in a .gitignore file. One without a slash is for a name
// at any depth, one for a folder holds all that is in it, and one that begins with ! is an exception to all the others.
type Globs struct{ wanted, excepted []glob }

// glob is one parsed glob, with the values that do not depend on the file worked out in advance.
type glob struct {
	text     string
	shortest string // its [shortestName]
	// inFolder is the clean form of a glob that starts at the working folder or at any depth, and otherwise empty.
	inFolder string
	literal  string // the [longestLiteral] of inFolder
}

func newGlob(text string) glob {
	g := glob{text: text, shortest: shortestName(text)}
	switch {
	case !strings.Contains(text, "/"):
		g.inFolder = "**/" + text
	case !isRooted(text) && !startsUpward(text):
		g.inFolder = path.Clean(text)
	}
	g.literal = longestLiteral(g.inFolder)
	return g
}

// ParseGlobs reads a list of globs.
func ParseGlobs(list ...string) (g Globs, err error) {
	for _, text := range list {
		glob, excepted := strings.CutPrefix(text, "!")
		globs, ok := alternatives(strings.TrimSuffix(glob, "/"))
		if !ok {
			return g, fmt.Errorf("%.60q is not a valid glob", text)
		}
		if variableFolder.MatchString(withTilde(glob)) {
			return g, fmt.Errorf("%.60q begins with a variable, and only $HOME is known; a relative glob starts at the working folder", text)
		}
		list := &g.wanted
		if excepted {
			list = &g.excepted
		}
		for _, one := range globs {
			*list = append(*list, newGlob(one))
		}
	}
	return g, nil
}

// variableFolder finds an environment variable in the place of a path's first folder.
var variableFolder = regexp.MustCompile(`^\$\{?[A-Z_]+\}?/`)

// alternatives expands the braces of a policy's glob, and its $HOME. It reports false if the glob is not valid.
func alternatives(glob string) ([]string, bool) {
	globs, ok := pathtext.Alternatives(withTilde(glob))
	for i := range globs {
		globs[i] = withTilde(globs[i])
	}
	return globs, ok && !slices.Contains(globs, "")
}

// Match reports whether a file is one that the globs name, or may be.
func (g Globs) Match(f File) bool {
	if tail, ok := f.KnownTail(); ok && g.Match(tail) {
		return true
	}
	anywhere := f.startsUnknown()
	if f.Unknown {
		f.Glob, f.Path = true, unknownAsStar(f.Path)
		f = f.placed()
	}
	shortest := f.Shortest()
	isWanted := slices.ContainsFunc(g.wanted, func(glob glob) bool {
		if f.matches(glob) || f.Glob && shortest.matches(glob) {
			return true
		}
		if anywhere && strings.Contains(glob.text, "/") { // or a file of which nothing is known would be in every folder
			return false
		}
		return slices.ContainsFunc(f.coveredBy(glob), func(covered File) bool { return !slices.ContainsFunc(g.excepted, covered.matches) })
	})
	return isWanted && !slices.ContainsFunc(g.excepted, f.matches)
}

// matches takes the file's path as plain text, even if it is a glob itself.
func (f File) matches(g glob) bool {
	if g.inFolder == "" {
		clean := f.folder.cleanSlashed(g.text)
		names := Comparison{Reach: Whole, Texts: []string{clean}, Guess: true}.Names(f)
		return f.folder.matchesAny(clean, longestLiteral(clean), names...)
	}
	return f.folder.matchesAny(g.inFolder, g.literal, f.place) ||
		strings.Contains(g.text, "/") && f.folder.matchesAny(g.inFolder, g.literal, f.guesses()...)
}

// matchesAny is [matchesPathOrParent] for several names. It ignores case in a Windows folder.
func (d *Folder) matchesAny(glob, literal string, names ...string) bool {
	if folded := d.foldCase(glob); folded != glob {
		glob, literal = folded, longestLiteral(folded)
	}
	return slices.ContainsFunc(names, func(name string) bool { return matchesPathOrParent(glob, literal, d.foldCase(name)) })
}

// matchesPathOrParent reports whether a glob matches a path, or a folder that the path is in. literal is its [longestLiteral].
func matchesPathOrParent(glob, literal, name string) bool {
	if !strings.Contains(name, literal) { // This rules out most names, and far sooner.
		return false
	}
	return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(strings.TrimSuffix(glob, "/")+"/**", name)
}

// longestLiteral returns a text that is in every name that a glob matches. It stops at a class, braces or an escape.
func longestLiteral(glob string) (longest string) {
	start := 0
	for i := range len(glob) {
		switch c := glob[i]; {
		case c == '[' || c == '{' || c == '\\' || c >= utf8.RuneSelf:
			return longest
		case c == '*' || c == '?' || c == '/':
			start = i + 1
		case i-start >= len(longest):
			longest = glob[start : i+1]
		}
	}
	return longest
}
