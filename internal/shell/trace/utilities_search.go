package trace

import (
	"path"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var searchers = map[string]utility{
	"grep egrep fgrep zgrep": {
		valued: "e m A B C d D regexp max-count after-context before-context context include exclude exclude-dir " +
			"directories devices label binary-files",
		reads: "f file exclude-from", filter: true, rewrites: grepRewrites + " r R recursive", custom: grep,
	},
	"rg": {
		valued: "e g t T m A B C M j r d E regexp glob iglob type type-not type-add max-count after-context before-context " +
			"context max-columns threads replace max-depth max-filesize encoding sort sortr color colors engine pre",
		reads: "f file ignore-file", filter: true, rewrites: grepRewrites + " r replace files", custom: rg,
	},
	"ag ack": {
		valued: "A B C G g m p ignore ignore-dir depth file-search-regex max-count",
		custom: func(c *call) {
			if c.shift(); !c.has("g f") && (len(c.operands) > 0 || c.frame.input == "") {
				c.search(read, c.operandsOr("."), nil)
			}
		},
	},
	"find": {custom: find},
}

const grepRewrites = "o c n l L H b only-matching count line-number files-with-matches"

// patternsBelow returns a pattern for each name anywhere below each folder. With no names, it stands for whole trees.
func (c *call) patternsBelow(folders, names []string) (patterns []string) {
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
	c.found(how, c.patternsBelow(folders, names))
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
	c.takeProgram("e f regexp file")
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
		c.takeProgram("e f regexp file")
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
			c.output = bash.Unknown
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
		alternatives, ok := pathtext.Alternatives(strings.ReplaceAll(unmark(glob), bash.Unknown, "*"))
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
