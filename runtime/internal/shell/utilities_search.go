package shell

import (
	"path"
	"slices"
	"strings"
)

var searchers = map[string]utility{
	"grep egrep fgrep zgrep": {
		valued: "e m A B C d D regexp max-count after-context before-context context include exclude exclude-dir " +
			"directories devices label binary-files",
		reads: "f file exclude-from", filter: true, rewrites: grepRewrites + " r R recursive", more: grep,
	},
	"rg": {
		valued: "e g t T m A B C M j r d E regexp glob iglob type type-not type-add max-count after-context before-context " +
			"context max-columns threads replace max-depth max-filesize encoding sort sortr color colors engine pre",
		reads: "f file ignore-file", filter: true, rewrites: grepRewrites + " r replace files", more: rg,
	},
	"ag ack": {
		valued: "A B C G g m p ignore ignore-dir depth file-search-regex max-count",
		more: func(c *call) {
			if c.shift(); !c.has("g f") && (len(c.operands) > 0 || c.frame.input == "") {
				c.search(read, c.operandsOr("."), nil)
			}
		},
	},
	"find": {more: find},
}

const grepRewrites = "o c n l L H b only-matching count line-number files-with-matches"

// below returns a pattern for each name anywhere below each folder. With no names, it stands for whole trees.
func (c *call) below(folders, names []string) (patterns []string) {
	for _, folder := range folders {
		if folder == "-" || folder == "" {
			continue
		}
		if len(names) == 0 {
			patterns = append(patterns, folder+"/"+anyDepth)
		}
		for _, name := range names {
			if c.work -= len(folder) + len(name); c.exhausted() {
				return nil
			}
			patterns = append(patterns, folder+"/"+anyDepth+"/"+strings.TrimPrefix(name, anyDepth+"/"))
		}
	}
	return patterns
}

// search reads what has one of the names below the folders. An option such as -l makes those its output.
func (c *call) search(how access, folders, names []string) {
	if slices.Contains(names, anyText) {
		names = nil
	}
	c.found(how, c.below(folders, names))
	for _, folder := range folders {
		if len(names) > 0 && seemsFile(folder) {
			c.touch(how, folder)
		}
	}
}

func seemsFile(name string) bool { return !isFolder(name) && path.Ext(name) != "" }

func (c *call) found(how access, patterns []string) {
	c.touch(how, patterns...)
	if c.has("l L files files-with-matches files-without-match") && len(patterns) > 0 {
		c.output = strings.Join(patterns, "\n") + "\n"
	}
}

func grep(c *call) {
	c.program("e f regexp file")
	if !c.has("r R recursive dereference-recursive") && c.value("d directories") != "recurse" {
		c.found(read, c.operands)
		return
	}
	var names []string
	for _, include := range c.values("include") {
		names = append(names, mark(include))
	}
	c.search(read, c.operandsOr("."), names)
}

// fileTypes gives the names that rg searches for its commonest types.
var fileTypes = map[string]string{
	"go": "*.go", "py": "*.{py,pyi}", "rust": "*.rs", "js": "*.{js,jsx,vue,cjs,mjs}", "ts": "*.{ts,tsx,cts,mts}",
}

func rg(c *call) {
	how := read
	if c.has("files type-list") {
		how = 0
	} else {
		c.program("e f regexp file")
	}
	if len(c.operands) == 0 && c.frame.input != "" && how == read {
		return
	}
	names, anchored := rgFilters(c)
	if len(anchored) > 0 && len(names) == 0 {
		c.found(how, anchored)
	} else {
		c.search(how, c.operandsOr("."), names)
		if c.touch(how, anchored...); len(anchored) > 0 {
			c.output = placeholder
		}
	}
	for _, name := range c.operands { // a file that is named is searched whatever the globs say
		if seemsFile(name) && len(anchored) > 0 {
			c.touch(how, name)
		} else if len(names)+len(anchored) > 0 && !seemsFile(name) && !isFolder(name) {
			c.touch(how|guessed, name)
		}
	}
}

// rgFilters returns the patterns that rg is limited to: those for a name at any depth, and those for a whole path.
func rgFilters(c *call) (names, anchored []string) {
	globs := c.values("g glob iglob")
	for _, glob := range c.values("iglob") {
		globs = append(globs, strings.ToLower(glob))
	}
	for _, name := range c.values("t type") {
		if glob, known := fileTypes[name]; known && !c.has("type-add") {
			globs = append(globs, glob)
		} else {
			globs = append(globs, "*")
		}
	}
	for _, glob := range globs {
		if strings.HasPrefix(glob, "!") || c.exhausted() {
			continue
		}
		alternatives, ok := Alternatives(strings.ReplaceAll(unmark(glob), placeholder, "*"))
		if c.work -= len(alternatives) * len(glob); !ok {
			alternatives = []string{"*"}
		}
		for _, name := range alternatives {
			if name = mark(name); strings.Contains(name, "/") && !strings.HasPrefix(name, anyDepth+"/") {
				anchored = append(anchored, "./"+name) // it is relative to the folder that rg runs in
			} else {
				names = append(names, name)
			}
		}
	}
	return names, anchored
}

// finder reads the expression of find. At each point it knows a list of patterns, of which the name of a file that
// gets there must match one. An empty list stands for any name.
type finder struct {
	*call
	folders []string
	rest    []string
	// acts is set once there is an action, since find then prints nothing unasked.
	acts    bool
	printed []string
	shallow bool
}

func find(c *call) {
	f := finder{call: c, rest: c.args}
	for len(f.rest) > 0 && listed("-H -L -P -E", f.rest[0]) {
		f.next()
	}
	for len(f.rest) > 0 && !strings.HasPrefix(f.rest[0], "-") && !listed("( !", f.rest[0]) {
		f.folders = append(f.folders, f.next())
	}
	if len(f.folders) == 0 {
		f.folders = []string{"."}
	}
	if i := slices.Index(f.rest, "-maxdepth"); i >= 0 && i+1 < len(f.rest) {
		f.shallow = f.rest[i+1] == "1"
	}
	if names := f.either(nil, 0); !f.acts {
		f.printed = f.matches(names)
	}
	if len(f.printed) > 0 {
		c.output = strings.Join(f.printed, "\n") + "\n"
	}
}

func (f *finder) next() (arg string) {
	if len(f.rest) > 0 {
		arg, f.rest = f.rest[0], f.rest[1:]
	}
	return arg
}

func (f *finder) matches(names []string) []string {
	patterns := f.below(f.folders, names)
	for i, pattern := range patterns {
		if f.shallow {
			patterns[i] = strings.Replace(pattern, "/"+anyDepth+"/", "/", 1)
		}
	}
	return patterns
}

// either reads alternatives up to a closing parenthesis, and returns the names for which one of them may hold.
func (f *finder) either(given []string, depth int) (names []string) {
	current, anyName, negated := given, false, false
	for {
		switch arg := f.next(); {
		case arg == "!" || arg == "-not":
			negated = !negated
			continue
		case arg == "-o" || arg == "-or" || arg == ",":
			names, anyName, current = append(names, current...), anyName || len(current) == 0, given
			f.work -= len(current)
		case arg == ")" && depth > 0 || arg == "" && len(f.rest) == 0 || f.exhausted():
			if anyName || len(current) == 0 {
				return nil
			}
			return append(names, current...)
		default:
			if narrowed := f.primary(arg, current, depth); len(narrowed) > 0 && len(current) == 0 && !negated {
				current = narrowed
			}
		}
		negated = false
	}
}

// primary reads one test or action, and returns the names that it narrows the search to.
func (f *finder) primary(arg string, current []string, depth int) []string {
	switch {
	case arg == "(":
		f.work -= fileCost // this bounds the recursion
		return f.either(current, depth+1)
	case listed("-name -iname -path -ipath -wholename", arg):
		return findNames(arg, mark(f.next()))
	case beginsFindAction(arg):
		f.exec(strings.HasSuffix(arg, "dir"), current)
	case arg == "-delete":
		f.acts = true
		f.touch(write, f.matches(current)...)
	case arg == "-print" || arg == "-print0":
		f.acts, f.printed = true, append(f.printed, f.matches(current)...)
	case arg == "-printf" || arg == "-ls":
		f.acts, f.printed = true, append(f.printed, placeholder)
	case listed("-fprint -fprint0 -fprintf -fls", arg):
		f.acts = true
		f.touch(write, f.next())
	}
	return nil
}

func findNames(test, pattern string) []string {
	if !strings.HasSuffix(test, "name") || test == "-wholename" {
		// In a path a star also matches slashes, so only what follows the last one says anything about the name.
		pattern = pattern[strings.LastIndexByte(pattern, '/')+1:]
		pattern = pattern[max(strings.LastIndex(pattern, anyText), 0):]
	}
	if pattern == anyText || pattern == "" {
		return nil
	}
	if strings.HasPrefix(test, "-i") {
		return slices.Compact([]string{pattern, strings.ToLower(pattern)})
	}
	return []string{pattern}
}

func (f *finder) exec(inItsFolder bool, current []string) {
	var command []string
	for len(f.rest) > 0 {
		arg := f.next()
		if endsFindAction(arg) {
			break
		}
		command = append(command, arg)
	}
	child, names := f.frame.child(), f.matches(current)
	if inItsFolder {
		for i, name := range names {
			names[i] = locate(child.state.dir(), name)
		}
		child.state = child.state.chdir(placeholder)
	}
	f.acts, f.printed = true, append(f.printed, placeholder)
	f.runWith(command, "{}", names, child)
}

func beginsFindAction(arg string) bool { return listed("-exec -execdir -ok -okdir", arg) }

func endsFindAction(arg string) bool { return arg == ";" || arg == "+" }
