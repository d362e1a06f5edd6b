package trace

import (
	"strconv"
	"strings"

	"github.com/agentlog/agentlog/internal/patch"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
)

// utilities holds the programs whose arguments are understood. It is filled in init, because the functions that
// it refers to look programs up in it.
var utilities = map[string]utility{}

func init() {
	for _, table := range []map[string]utility{readers, editors, copiers, searchers, interpreters, transfers, builders, others} {
		for names, u := range table {
			for name := range strings.FieldsSeq(names) {
				utilities[name] = u
			}
		}
	}
}

func utilityNamed(name string) (utility, bool) {
	u, known := utilities[wrapper.WithoutVersion(name)]
	return u, known
}

// In these tables, a key lists the programs that share a description.

var readers = map[string]utility{
	"cat":  {operands: read, filter: true, rewrites: "n b A E e number"},
	"tac":  {operands: read, filter: true, valued: "s separator"},
	"head": {operands: read, filter: true, valued: "n c lines bytes", rewrites: "c bytes"},
	"tail": {operands: read, filter: true, valued: "n c s lines bytes pid sleep-interval", rewrites: "c bytes"},
	"sort": {
		operands: read, filter: true, reads: "files0-from random-source", writes: "o output",
		valued: "k t S T key field-separator buffer-size temporary-directory parallel",
	},
	"uniq": {filter: true, valued: "f s w skip-fields skip-chars check-chars", rewrites: "c count", custom: inputThenOutput},
	"xxd":  {oneDash: true, valued: "c g l s o n cols len seek name groupsize", custom: inputThenOutput},

	"rev zcat bzcat xzcat zless cksum sum md5 md5sum sha1sum sha256sum sha512sum b2sum": {operands: read},

	"less more":     {valued: "p P x b h j z pattern", writes: "o O", custom: withoutCommands(read)},
	"bat batcat":    {operands: read, valued: "l r H m language line-range highlight-line style theme color paging"},
	"wc":            {operands: read, reads: "files0-from"},
	"nl":            {operands: read, valued: "b d f h i l n s v w"},
	"cut":           {operands: read, valued: "b c d f bytes characters delimiter fields output-delimiter"},
	"paste":         {operands: read, valued: "d delimiters"},
	"join":          {operands: read, valued: "a e j o t v 1 2"},
	"comm":          {operands: read, valued: "output-delimiter"},
	"column":        {operands: read, valued: "c s o N"},
	"fold fmt":      {operands: read, valued: "w width"},
	"expand":        {operands: read, valued: "t tabs"},
	"shuf":          {valued: "n i head-count input-range", writes: "o output", custom: touchUnless("e echo", read)},
	"shasum":        {operands: read, valued: "a algorithm"},
	"base64 base32": {operands: read, valued: "w b wrap", reads: "input", writes: "o output"},
	"od":            {operands: read, valued: "A j N S t", optional: "w"},
	"hexdump hd":    {operands: read, valued: "e n s", reads: "f"},
	"strings":       {operands: read, valued: "n t e bytes radix encoding"},
	"iconv":         {operands: read, valued: "f t from-code to-code", writes: "o output"},
	"cmp":           {operands: read, valued: "i n ignore-initial bytes"},
	"diff": {
		operands: read, recursive: "r recursive", reads: "X exclude-from from-file to-file",
		valued: "C U W x I F L S D exclude ignore-matching-lines label width",
	},
	"source .": {ordered: true, custom: func(c *call) { c.touch(read, c.shift()) }},
	"jq": {
		valued: "L indent", reads: "f from-file", pairs: "arg argjson slurpfile rawfile",
		custom: func(c *call) {
			c.touch(read, c.values("slurpfile rawfile")...)
			c.takeProgram("f from-file")
			touchUnless("args jsonargs", read)(c)
		},
	},
	"yq": {valued: "o p I output-format input-format indent", reads: "from-file", custom: yq},
}

var editors = map[string]utility{
	"rm":           {operands: remove, recursive: "r R recursive"},
	"rmdir":        {operands: write},
	"unlink":       {operands: remove},
	"trash":        {operands: remove | tree},
	"shred":        {operands: remove, valued: "n s iterations size"},
	"mkdir mkfifo": {operands: write, valued: "m mode"},
	"touch":        {operands: write, valued: "d r t date reference"},
	"truncate":     {operands: write, valued: "s r size reference"},
	"tee sponge":   {operands: write, filter: true},
	"chmod":        {custom: chmod},
	"chown chgrp":  {valued: "from reference", custom: chown},
	"dd":           {custom: dd},
	"dos2unix":     {operands: read | write},

	"vi vim nvim nano emacs ed ex": {valued: "c u S cmd", custom: withoutCommands(read | write)},

	"sed gsed": {valued: "e l expression line-length", reads: "f file", optional: "i I", custom: sed},
	"awk gawk mawk nawk": {
		valued: "F v e i field-separator assign source include", reads: "f file", ordered: true, custom: awk,
	},
	"patch": {
		valued: "p F B D V Y z strip fuzz prefix suffix", reads: "i input", writes: "o r output reject-file",
		chdir: "d directory", custom: patchProgram,
	},
	"apply_patch applypatch": {custom: func(c *call) { c.applyPatch(c.operandsOr(c.frame.input)[0], patch.GuessStrip) }},
}

var others = map[string]utility{
	// These look at no more than names and sizes, or take only text.
	"ls dir tree stat file du df realpath readlink basename dirname test [ which whereis type hash": {},
	"true false : sleep seq expr date tr kill pkill pgrep ps printenv uname whoami id alias wait":   {},

	"echo":   {ordered: true, custom: echo},
	"printf": {ordered: true, custom: printf},
	"pwd":    {custom: func(c *call) { c.output = c.frame.state.dir() }},
	"git":    {custom: git},
}

// touchUnless touches the operands, unless one of the options is given.
func touchUnless(options string, how access) func(*call) {
	return func(c *call) {
		if !c.has(options) {
			c.touch(how, c.operands...)
		}
	}
}

// withoutCommands touches the operands of a pager or an editor, except commands such as +10.
func withoutCommands(how access) func(*call) {
	return func(c *call) {
		for _, name := range c.operands {
			if !strings.HasPrefix(name, "+") {
				c.touch(how, name)
			}
		}
	}
}

func inputThenOutput(c *call) {
	for i, name := range c.operands {
		if i == 0 {
			c.touch(read, name)
		} else {
			c.touch(write, name)
		}
	}
}

// takeProgram returns the texts of a pattern or a script. It is the first operand, unless one of the options gives it.
func (c *call) takeProgram(options string) []string {
	if c.has(options) {
		return c.values(options)
	}
	return []string{c.shift()}
}

// edit reads the operands, and writes them too if inPlace is set. A suffix asks for a backup of each.
func (c *call) edit(inPlace bool, suffix string) {
	for _, name := range c.operands {
		c.touch(read, name)
		if inPlace && name != "" {
			c.touch(write, name, name+suffix)
		}
	}
}

func yq(c *call) {
	if len(c.operands) > 0 && listed("e eval ea eval-all", c.operands[0]) {
		c.shift()
	}
	if len(c.operands) != 1 || c.frame.input != "" { // a lone operand is the file, unless there is input
		c.takeProgram("from-file")
	}
	c.edit(c.has("i inplace in-place"), "")
}

func chmod(c *call) {
	if !c.has("r w x X s t reference") { // else the mode was taken for an option, as in chmod -x
		c.shift()
	}
	c.touch(write|c.treeIf("R recursive"), c.operands...)
}

func chown(c *call) {
	c.takeProgram("reference")
	c.touch(write|c.treeIf("R recursive"), c.operands...)
}

func dd(c *call) {
	for _, operand := range c.operands {
		if name, found := strings.CutPrefix(operand, "if="); found {
			c.touch(read, name)
		} else if name, found := strings.CutPrefix(operand, "of="); found {
			c.touch(write, name)
		}
	}
}

// applyPatch writes the files of a patch. A patch that the command does not spell out may write any file.
func (c *call) applyPatch(text string, strip int) {
	c.work -= len(text)
	names := patch.Files(text, strip)
	if len(names) == 0 {
		names = []string{bash.Unknown}
	}
	c.touch(write, names...)
}

func patchProgram(c *call) {
	target, text := c.shift(), c.frame.input
	if c.touch(read, c.operands...); len(c.operands) > 0 || c.has("i input") && c.value("i input") != "-" {
		text = bash.Unknown
	}
	switch {
	case c.has("dry-run o output"):
	case target != "":
		c.touch(write, target)
	case c.has("p strip"):
		c.applyPatch(text, stripCount(c.value("p strip")))
	default:
		c.applyPatch(text, maxPath) // with no -p, only the last part of each name is kept
	}
}

// echo prints its arguments.
func echo(c *call) {
	c.output = strings.Join(c.operands, " ") + "\n"
	if c.has("e") {
		c.output = unescapeLines(c.output)
	}
}

var unescapeLines = strings.NewReplacer(`\n`, "\n", `\0`, "\n", `\t`, "\t", `\\`, `\`).Replace

// printf is followed for a format with no conversion, or with one %s.
func printf(c *call) {
	if len(c.operands) == 0 {
		return
	}
	before, after, converts := strings.Cut(unescapeLines(c.operands[0]), "%s")
	c.work -= len(c.operands) * len(c.operands[0])
	switch {
	case strings.Contains(before+after, "%") || c.exhausted():
	case converts:
		c.output = before + strings.Join(c.operands[1:], after+before) + after
	default:
		c.output = before
	}
}

// stripCount reads the value of a -p option.
func stripCount(value string) int {
	if count, err := strconv.Atoi(value); err == nil && count >= 0 {
		return count
	}
	return patch.GuessStrip
}
