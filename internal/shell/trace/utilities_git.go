package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var gitHistory = utility{
	valued: "n S G L I max-count skip since until after before author committer grep date diff-filter",
	writes: "output", optional: "U M C B",
}

// gitCommands holds the subcommands that show a file's content, or change files that they name or discard changes to.
// Those that move between commits, such as switch, merge and pull, name no file.
var gitCommands = map[string]utility{
	"show":     gitHistory.with(func(c *call) { c.revisionFiles(); c.showPaths(!c.has(gitSummaries) || c.has(gitPatches)) }),
	"diff":     gitHistory.with(gitDiff),
	"log":      gitHistory.with(gitLog),
	"cat-file": {custom: func(c *call) { c.revisionFiles() }},
	"ls-files": {custom: gitListFiles},
	"blame":    gitBlame,
	"annotate": gitBlame,
	"grep":     {valued: "e A B C m max-depth max-count threads", reads: "f", custom: gitGrep},
	"archive": {valued: "format prefix", writes: "o output", custom: func(c *call) {
		c.shift()
		c.touchPaths(read, c.operandsOr("."))
	}},
	"commit": {valued: "m c C message author date fixup squash", reads: "F t file template"},
	"tag":    {valued: "m u message", reads: "F file"},
	"config": {reads: "f file"},

	"checkout": {valued: "b B orphan", custom: gitCheckout},
	"restore": {valued: "s source", custom: func(c *call) {
		if !c.has("S staged") || c.has("W worktree") {
			c.touchPaths(write, c.operandsOr(bash.Unknown))
		}
	}},
	"rm": {custom: func(c *call) {
		if !c.has("cached n dry-run") {
			c.touchPaths(write, c.operandsOr(bash.Unknown))
		}
	}},
	"mv": {custom: func(c *call) {
		if !c.has("n dry-run") {
			c.copy(read | write | tree)
		}
	}},
	"clean": {valued: "e exclude", custom: func(c *call) {
		if !c.has("n dry-run") {
			c.touchPaths(remove|selected, c.operandsOr("."))
		}
	}},
	"reset": {custom: func(c *call) {
		if c.has("hard") {
			c.touch(write|tree, ".")
		}
	}},
	"stash": {valued: "m message", custom: func(c *call) {
		if c.dashes == 0 || c.shift() == "push" {
			c.touchPaths(write, c.operands)
		}
	}},
	"apply": {valued: "p C directory include exclude whitespace", operands: read, custom: gitApply},
	"am":    {valued: "p C directory include exclude whitespace", operands: read, custom: gitApply},
	"clone": {valued: "b o c j branch origin config depth filter reference", custom: func(c *call) {
		address := strings.TrimSuffix(strings.TrimRight(c.shift(), "/"), ".git")
		c.touch(write|tree, cmp.Or(c.shift(), address[strings.LastIndexAny(address, "/:")+1:]))
	}},
}

var gitBlame = utility{valued: "L date ignore-rev", reads: "contents", custom: func(c *call) {
	if len(c.operands) > 1 { // a revision may come before the file, or after it
		c.showPaths(true)
		c.operands = c.operands[len(c.operands)-1:]
	}
	c.touch(read, c.operands...)
}}

const (
	gitPatches   = "p u U patch unified word-diff color-words patch-with-stat"
	gitSummaries = "s stat numstat shortstat name-only name-status no-patch quiet summary raw"
)

func (u utility) with(more func(*call)) utility {
	u.custom = more
	return u
}

func git(c *call) {
	inner := c.begin(utility{valued: "c git-dir namespace config-env", chdir: "C work-tree", ordered: true}, c.args, c.frame)
	if u, known := gitCommands[inner.shift()]; known {
		c.output = inner.use(u, inner.operands, inner.frame)
	}
}

// gitListFiles prints names from below the folders that it is given, unless an option or a pattern changes that.
func gitListFiles(c *call) {
	changesLines := func(o option) bool {
		return !listed("z c m o d cached modified others deleted exclude-standard", o.name)
	}
	isPattern := func(spec string) bool { return !isLiteral(spec) || strings.ContainsAny(spec, ":*?[") }
	if len(c.operands) > 0 && !slices.ContainsFunc(c.options, changesLines) && !slices.ContainsFunc(c.operands, isPattern) {
		c.output = strings.Join(c.patternsBelow(c.operands, nil), "\n") + "\n"
	}
}

// touchPaths touches git's pathspecs. Each may be a folder, and git's own wildcards match at any depth.
func (c *call) touchPaths(how access, specs []string) {
	for _, spec := range specs {
		if magic := pathMagic.FindString(spec); magic != "" {
			if strings.ContainsAny(magic, "!^") || strings.Contains(magic, "exclude") {
				continue
			}
			spec = cmp.Or(spec[len(magic):], ".")
			if strings.Contains(magic, "/") || strings.Contains(magic, "top") {
				c.fromTop(how|tree, mark(spec))
				continue
			}
		}
		if star := strings.IndexByte(spec, '*'); star >= 0 && !strings.Contains(spec, "**") {
			folder := strings.LastIndexByte(spec[:star], '/') + 1
			spec = spec[:folder] + anyDepth + "/" + spec[folder:]
		}
		c.touch(how|tree, mark(spec))
	}
}

var pathMagic = regexp.MustCompile(`^:(\([^)]*\)|[!^/]+)`)

// fromTop touches a name that is relative to the top of the repository. The top is taken to be the folder that git
// runs in, though it may also be the one that the command started in.
func (c *call) fromTop(how access, name string) {
	c.touch(how, name)
	if first, _, _ := strings.Cut(name, "/"); strings.HasPrefix(c.frame.state.dir(), startDir+"/") && !isFolder(first) {
		c.record(startDir, name, how|guessed)
	}
}

var revisionFile = regexp.MustCompile(`^(?::[0-3]|[^:]*):([^/!^(].*)$`)

// revisionFiles reads the file of each REV:FILE, and removes it from the operands.
func (c *call) revisionFiles() {
	c.operands = slices.Clone(c.operands)
	for i, operand := range c.operands {
		if match := revisionFile.FindStringSubmatch(operand); match != nil && (c.dashes < 0 || i < c.dashes) {
			c.fromTop(read, match[1])
			c.operands[i] = ""
		}
	}
}

// pathLike tells a path from a revision where no "--" does: it has an extension, a wildcard or a folder's slash.
var pathLike = regexp.MustCompile(`^\.\.?(/|$)|(^|[^.])\.[A-Za-z][\w-]+$|\.[ch]$|/$|[*` + anyText + `]`)

// namedPaths splits the operands into those that are paths and those that may be revisions.
func (c *call) namedPaths() (paths, others []string) {
	for i, operand := range c.operands {
		if c.dashes >= 0 && i >= c.dashes || c.dashes < 0 && (len(paths) > 0 || pathLike.MatchString(operand)) {
			paths = append(paths, operand)
		} else if c.dashes < 0 {
			others = append(others, operand)
		}
	}
	return paths, others
}

var revisionLike = regexp.MustCompile(`^(origin|upstream|refs)/|\.\.|[~^@]`)

// showPaths reads the paths that a command is limited to, if it shows their content.
func (c *call) showPaths(showsContent bool) {
	if !showsContent {
		return
	}
	paths, others := c.namedPaths()
	c.touchPaths(read, paths)
	for _, name := range others {
		if strings.Contains(name, "/") && !revisionLike.MatchString(name) {
			c.touch(read|tree|guessed, name)
		}
	}
}

func gitDiff(c *call) {
	if c.has("no-index") {
		c.touch(read|tree, c.operands...)
		return
	}
	c.revisionFiles()
	c.showPaths(!c.has(gitSummaries) || c.has(gitPatches))
}

func gitLog(c *call) {
	for _, lines := range c.values("L") {
		c.touch(read, lines[strings.LastIndexByte(lines, ':')+1:])
	}
	c.showPaths(c.has(gitPatches))
}

func gitGrep(c *call) {
	if c.dashes == 0 && !c.has("e f") {
		c.dashes = 1 // the pattern follows the "--"
	}
	c.takeProgram("e f")
	if paths, _ := c.namedPaths(); len(paths) > 0 {
		c.touchPaths(read, paths)
	} else {
		c.touch(read|tree, ".")
	}
}

func gitCheckout(c *call) {
	if c.has("b B orphan") {
		return
	}
	paths, others := c.namedPaths()
	if len(others) > 1 || c.has("ours theirs p patch") { // at most the first is a revision
		paths = append(paths, others[min(1, max(len(others)-1, 0)):]...)
	}
	if len(paths) == 0 && c.has("f force") {
		paths = []string{"."}
	}
	c.touchPaths(write, paths)
}

func gitApply(c *call) {
	if c.has("check stat numstat summary cached") && !c.has("apply") {
		return
	}
	text := c.frame.input
	if len(c.operands) > 0 && c.operands[0] != "-" {
		text = bash.Unknown
	}
	c.chdir(c.value("directory"))
	c.applyPatch(text, stripCount(cmp.Or(c.value("p"), "1")))
}
