package wrapper

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// interpreter is a program that runs the script that its first operand names.
type interpreter struct {
	Program
	noScript string // the letters of the options with which it runs no script's file, such as -c
	module   string // the letter of the option whose value it runs in place of a script
}

var shellInterpreter = interpreter{Program: Program{valued: "oO", long: " --rcfile --init-file "}, noScript: "csn"}

var interpreters = map[string]interpreter{
	"python": {Program: Program{valued: "WX"}, noScript: "c", module: "m"},
	"py":     {Program: Program{valued: "WX"}, noScript: "c", module: "m"},
	"node":   {Program: Program{valued: "r", long: " --require --import --env-file --eval --print "}, noScript: "epc"},
	"ruby":   {Program: Program{valued: "IrC"}, noScript: "ec"},
	"perl":   {Program: Program{valued: "IM"}, noScript: "eEc"},
	"php":    {Program: Program{valued: "dc"}, noScript: "rl"},
	"source": {},
	".":      {},
}

// WithoutVersion turns a name such as python3.12 or pip3 into python or pip.
func WithoutVersion(name string) string {
	if plain := strings.TrimRight(name, "0123456789."); plain == "python" || plain == "pip" {
		return plain
	}
	return name
}

// Interpreted returns the script or the module that an interpreter runs, with its arguments: deploy.sh for
// bash deploy.sh, and pip install for python -m pip install. It returns nothing for any other program.
func Interpreted(name string, args []bash.Word) []bash.Word {
	program, known := interpreters[WithoutVersion(name)]
	if IsShell(name) {
		program = shellInterpreter
	} else if !known {
		return nil
	}
	for ; len(args) > 0 && args[0].IsOption(); args = args[1:] {
		option := args[0].Text
		// In a cluster, the first option that takes a value ends the others.
		at := strings.IndexAny(option, program.valued+program.noScript+program.module)
		switch {
		case program.takesValue(args[0]) && len(args) > 1:
			args = args[1:]
		case option[1] == '-' || at < 0:
		case strings.Contains(program.noScript, option[at:at+1]):
			return nil
		case option[at:] == program.module:
			return args[1:]
		case option[at:at+1] == program.module:
			return slices.Concat([]bash.Word{bash.NewWord(option[at+1:])}, args[1:])
		}
	}
	return args
}
