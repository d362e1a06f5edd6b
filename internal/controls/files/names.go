package files

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// names lists the paths that lead to the file. Two spellings of one file have the same first name.
// The absolute paths that the call did not spell are listed only if absolute is set.
func (f File) names(absolute bool) []string {
	names := []string{f.place, f.Path}
	if absolute && f.Inside() {
		names = append(names, f.folder.absolutes(f.place)...)
	}
	return f.withVariants(slices.Compact(names)...)
}

// withVariants adds each name with a final slash if the file is a whole folder, and with backslashes on Windows.
func (f File) withVariants(names ...string) []string {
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

// guesses lists names that the file may have besides its [File.names]. They count against a call, and never for it.
func (f File) guesses() []string {
	names := f.otherReadings()
	if twin, ok := f.homeTwin(); ok {
		names = append(names, twin.names(false)...)
	}
	return names
}

// otherReadings lists what the file's path means to a tool that does not start where the shell is, or knows no ~.
func (f File) otherReadings() (names []string) {
	if f.Written != "" {
		names = append(names, f.Written)
	}
	if plain := path.Clean(f.Path); plain != f.Path { // to such a tool, ~/../x is x
		names = append(names, plain)
	}
	return names
}

// homeTwin is the file under its other spelling, if it is in the home folder. See [Folder.homeTwin].
func (f File) homeTwin() (twin File, ok bool) {
	if f.Path, ok = f.folder.homeTwin(f.place); !ok {
		return File{}, false
	}
	f.Written = ""
	return f.placed(), true
}

// Reach says how much of a path a [Comparison] looks at.
type Reach int

// A comparison is of the whole path, of its start, of any other part of it, or by a regular expression.
const (
	Whole Reach = iota
	Start
	Part
	Pattern
)

// Comparison is a test of a file's path against some texts.
type Comparison struct {
	Reach Reach
	// Texts is empty if they are computed.
	Texts []string
	// Guess is set if the names that the file only may have count too.
	Guess bool
}

// Names lists the names under which a comparison should try a file, so that one file gets one answer however the call
// and the policy spell it. The first is the same for every comparison.
func (c Comparison) Names(f File) []string {
	names := c.spellings(f)
	if c.Guess {
		if twin, ok := f.homeTwin(); ok {
			names = append(names, c.spellings(twin)...)
		}
		names = append(names, f.otherReadings()...)
	}
	if f.folder.windows && c.Reach != Pattern {
		names = append(names, inCaseOf(c.Texts, names)...)
	}
	return names
}

// spellings lists the file's own names, and those that begin in the way that one of the texts does.
func (c Comparison) spellings(f File) []string {
	// A text such as "/" or "test" is not meant for the folders above the working folder, or it would match every file.
	// But a path that the call spells out is always tried as it is, so that a rule which forbids it cannot miss it.
	absolute := c.Reach == Whole || c.Reach == Start && len(c.Texts) == 0 || slices.ContainsFunc(c.Texts, f.folder.isMentionedIn)
	var more []string
	for _, text := range c.Texts {
		for _, name := range c.spelledLike(text, f) {
			if !slices.Contains(more, name) {
				more = append(more, name)
			}
		}
	}
	return append(f.names(absolute), f.withVariants(more...)...)
}

var (
	// dotPattern and slashPattern find a regular expression that begins with ./, and one that begins with a slash
	// anywhere in a path.
	dotPattern   = regexp.MustCompile(`^\^\\\./`)
	slashPattern = regexp.MustCompile(`^(\(\?[a-z]*[:)]|\(|\^?\.[*+])*\\?/.`)
)

// anyFolder stands before a relative path so that it has a slash there. Nothing that a pattern spells out matches it.
const anyFolder = "\x00/"

// spelledLike returns the file's names that a text needs, beyond those that every comparison tries.
func (c Comparison) spelledLike(text string, f File) (names []string) {
	switch prefix := homePrefix(text); {
	case prefix != "" && isAtHome(f.place):
		return []string{prefix + f.place[1:]}
	case !f.Inside():
	case prefix != "" && c.Guess:
		for _, name := range f.folder.absolutes(f.place) {
			if twin, ok := f.folder.homeTwin(name); ok {
				names = append(names, prefix+twin[1:])
			}
		}
	case c.Reach == Pattern && slashPattern.MatchString(text):
		return []string{anyFolder + f.place}
	case c.Reach == Pattern && dotPattern.MatchString(text),
		c.Reach != Pattern && (strings.HasPrefix(text, "./") || strings.HasPrefix(text, `.\`)):
		return []string{"./" + f.place}
	case c.Reach == Part && strings.ContainsAny(text, `/\`):
		return f.withEndOfFolder(len(text) - 1)
	}
	return names
}

// withEndOfFolder puts up to n bytes from the end of the working folder's path before the file's relative one.
// A longer text can then begin in the folder's path, as "/migrations/" does, but cannot lie wholly in it.
func (f File) withEndOfFolder(n int) (names []string) {
	folders := f.folder.absolutes(".")
	if len(folders) == 0 {
		folders = []string{""}
	}
	for _, folder := range folders {
		folder = strings.TrimSuffix(folder, "/") + "/"
		names = append(names, strings.ToValidUTF8(folder[max(len(folder)-n, 0):], "")+f.place)
	}
	return names
}

// inCaseOf returns each name that has one of the texts in another case, with the text as it is.
func inCaseOf(texts, names []string) (recased []string) {
	for _, name := range names {
		lower := lowerASCII(name)
		for _, text := range texts {
			if at := strings.Index(lower, lowerASCII(text)); at >= 0 && !strings.HasPrefix(name[at:], text) {
				recased = append(recased, name[:at]+text+name[at+len(text):])
			}
		}
	}
	return recased
}

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
