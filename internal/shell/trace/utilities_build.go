package trace

import "strings"

// builders are the formatters and compilers with which agents most often write a file.
var builders = map[string]utility{
	"gofmt goimports gofumpt": {oneDash: true, valued: "r local", custom: fixer("w")},
	"prettier":                {valued: "parser log-level ignore-path", reads: "config", custom: fixer("w write")},
	"eslint":                  {valued: "f ext format rule ignore-pattern max-warnings", reads: "c config", custom: fixer("fix")},
	"clang-format":            {oneDash: true, valued: "style", custom: fixer("i")},
	"shfmt":                   {oneDash: true, valued: "i ln", custom: fixer("w")},
	"black isort rustfmt": {
		valued: "l t line-length target-version exclude profile edition config",
		custom: func(c *call) { c.format(!c.has("check check-only diff")) },
	},
	"ruff": {valued: "select ignore extend-select exclude config line-length output-format target-version", custom: func(c *call) {
		if command := c.shift(); command == "check" || command == "format" {
			c.operands = c.operandsOr(".")
			c.format(!c.has("diff") && (c.has("fix fix-only") || command == "format" && !c.has("check")))
		}
	}},
	"cc gcc g++ c++ clang clang++ rustc": {writes: "o", valued: "I L D l x", custom: func(c *call) { c.guess(c.operands, c.frame) }},
	"go": {
		oneDash: true, writes: "o coverprofile cpuprofile memprofile", chdir: "C", valued: "run bench tags ldflags",
		custom: func(c *call) {
			for _, name := range c.operands { // the other operands are packages
				if strings.HasSuffix(name, ".go") {
					c.touch(read, name)
				}
			}
		},
	},
}

// fixer describes a formatter that rewrites its operands if one of the options is given.
func fixer(options string) func(*call) { return func(c *call) { c.format(c.has(options)) } }

func (c *call) format(rewrites bool) {
	c.touch(read|tree, c.operands...)
	if rewrites {
		c.touch(write|tree, c.operands...)
	}
}
