package trace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var interpreters = map[string]utility{
	"python py pypy": {valued: "c m W X", last: "c m", ordered: true, custom: python},
	"node nodejs tsx ts-node": {
		valued: "e p r eval print require import loader input-type", uses: "env-file", ordered: true,
		custom: interpreter("e p eval print", "test"),
	},
	"php":  {valued: "r d", reads: "f c", ordered: true, custom: interpreter("r", "f")},
	"perl": {valued: "e E I", optional: "i m M F x C d D", ordered: true, custom: lineInterpreter},
	"ruby": {valued: "e I r", optional: "i F x W", chdir: "C", ordered: true, custom: lineInterpreter},
}

// interpreter describes a program that runs the text of an option in inline, something named by an option in named,
// a script's file or its standard input. The remaining operands go to a program that is unknown.
func interpreter(inline, named string) func(*call) {
	return func(c *call) {
		code := c.values(inline)
		switch {
		case c.has(inline + " " + named):
		case len(c.operands) == 0 || c.operands[0] == "-":
			code = []string{c.frame.input}
		default:
			c.touch(read, c.shift())
		}
		for _, text := range code {
			c.inlineCode(text)
		}
		c.guess(c.operands, c.frame)
	}
}

func python(c *call) {
	if module, known := utilities[c.value("m")]; known && !c.exhausted() {
		c.use(module, c.operands, c.frame)
	} else {
		interpreter("c", "m")(c)
	}
}

// lineInterpreter follows perl and ruby, which with -n, -p or -i go through their operands as sed does.
func lineInterpreter(c *call) {
	if !c.has("n p i") {
		interpreter("e E", "")(c)
		return
	}
	if !c.has("e E") {
		c.touch(read, c.shift())
	}
	c.edit(c.has("i"), c.value("i"))
}

const quotedName = `\(\s*(?:"([^"\\\n]+)"|'([^'\\\n]+)')\s*`

// The usual ways in which Python and JavaScript open a file whose name is a literal.
var (
	codeReads = regexp.MustCompile(`\b(?:open` + quotedName + `(?:\)|,\s*(?:(?:mode=)?["']r|encoding))|` +
		`Path` + quotedName + `\)\.read_|readFile(?:Sync)?` + quotedName + `[,)])`)
	codeWrites = regexp.MustCompile(`\b(?:open` + quotedName + `,\s*(?:mode=)?["'](?:[wax]|rb?\+)|` +
		`Path` + quotedName + `\)\.(?:write_|unlink)|(?:write|append)File(?:Sync)?` + quotedName + `,)`)
)

// inlineCode notes the files that a program in another language plainly opens.
func (c *call) inlineCode(code string) {
	if c.work -= len(code); c.exhausted() {
		return
	}
	for _, match := range codeReads.FindAllStringSubmatch(code, -1) {
		c.touch(read, match[1:]...)
	}
	for _, match := range codeWrites.FindAllStringSubmatch(code, -1) {
		c.touch(write, match[1:]...)
	}
}

func sed(c *call) {
	suffix := c.value("i I in-place")
	// BSD's sed takes the suffix as an argument of its own, as in sed -i '' and sed -i .bak.
	if c.has("i I") && suffix == "" && len(c.operands) > 1 && bsdSuffix.MatchString(c.operands[0]) {
		suffix = c.shift()
	}
	scripts := c.values("e expression")
	if !c.has("e f expression file") {
		scripts = []string{c.shift()}
	}
	c.edit(c.has("i I in-place"), suffix)
	for _, script := range scripts {
		c.sedScript(unmark(script))
	}
}

var bsdSuffix = regexp.MustCompile(`^(\.(bak|orig|tmp|old|backup))?$`)

// sedScript notes the files of the commands r and w, and of the flag w.
func (c *call) sedScript(script string) {
	for script != "" {
		command, rest := script[0], script[1:]
		switch command {
		case '/':
			rest = afterDelimiter(rest, '/')
		case '\\', 's', 'y':
			if rest == "" {
				return
			}
			delimiter := rest[0]
			if rest = afterDelimiter(rest[1:], delimiter); command != '\\' {
				rest = strings.TrimLeft(afterDelimiter(rest, delimiter), "gpiImMe0123456789")
			}
		case 'r', 'R', 'w', 'W':
			var name string
			if name, rest, _ = strings.Cut(rest, "\n"); command == 'r' || command == 'R' {
				c.touch(read, strings.TrimSpace(name))
			} else {
				c.touch(write, strings.TrimSpace(name))
			}
		case 'a', 'i', 'c', 'e', '#':
			rest = afterDelimiter(rest, '\n')
		case ':', 'b', 't', 'T':
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != ';' && r != '\n' })
		}
		script = rest
	}
}

// afterDelimiter returns what follows the first delimiter that no backslash escapes.
func afterDelimiter(text string, delimiter byte) string {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[i+1:]
		case '\\':
			i++
		}
	}
	return ""
}

var (
	awkWrites = regexp.MustCompile(`\bprintf?\b(?:"(?:[^"\\]|\\.)*"|\([^()]*\)|[^;}"(>|\n])*>>?\s*(?:"([^"]+)"\s*(?:[;}\n]|$))?`)
	awkReads  = regexp.MustCompile(`\bgetline\b[\w\s]*<\s*"([^"]+)"`)
	awkAssign = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

func awk(c *call) {
	for _, program := range c.takeProgram("e f source file") {
		for _, match := range awkReads.FindAllStringSubmatch(program, -1) {
			c.touch(read, match[1])
		}
		for _, match := range awkWrites.FindAllStringSubmatch(program, -1) {
			if match[1] == "" {
				match[1] = bash.Unknown
			}
			c.touch(write, match[1])
		}
	}
	c.operands = slices.DeleteFunc(slices.Clone(c.operands), awkAssign.MatchString)
	c.edit(c.value("i include") == "inplace", "")
}
