package windows

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// CmdletFor returns the cmdlet that an alias in lower case stands for, or "" if it knows none.
func CmdletFor(alias string) string { return cmdletAliases[alias] }

// cmdletAliases has PowerShell's own short names for the cmdlets that rules usually forbid.
var cmdletAliases = map[string]string{
	"del": "remove-item", "erase": "remove-item", "rd": "remove-item", "ri": "remove-item", "rm": "remove-item", "rmdir": "remove-item",
	"mi": "move-item", "move": "move-item", "cpi": "copy-item", "copy": "copy-item", "gc": "get-content",
	"iex": "invoke-expression", "iwr": "invoke-webrequest", "irm": "invoke-restmethod", "saps": "start-process", "spps": "stop-process",
}

// takeSwitches are the Windows programs whose options begin with a slash.
var takeSwitches = []string{"copy", "del", "erase", "format", "move", "rd", "reg", "rmdir", "robocopy", "shutdown", "taskkill", "xcopy"}

// cmdletVerbs tell a cmdlet, such as Remove-Item, from another program with a dash in its name.
var cmdletVerbs = []string{
	"add", "clear", "copy", "disable", "enable", "format", "get", "install", "invoke", "move", "new", "out", "remove", "rename",
	"restart", "set", "start", "stop", "uninstall",
}

// HasOption reports whether the arguments have an option in one of the spellings that Windows allows:
// in any case, shortened for a cmdlet (-rec for -Recurse), and joined for a switch (/s/q).
func HasOption(program string, args []bash.Word, option string) bool {
	option = strings.ToLower(option)
	verb, _, hasVerb := strings.Cut(program, "-")
	return slices.ContainsFunc(args, func(w bash.Word) bool {
		given := strings.ToLower(w.Text)
		if hasVerb && slices.Contains(cmdletVerbs, verb) && w.IsOption() {
			given, _, _ = strings.Cut(given, ":")
			return len(option) > 1 && len(given) > 1 && (strings.HasPrefix(option, given) || strings.HasPrefix(given, option))
		}
		return slices.Contains(takeSwitches, program) && strings.HasPrefix(option, "/") && strings.HasPrefix(given, "/") &&
			strings.Contains(given+"/", option+"/")
	})
}

// ParameterName returns the name in a PowerShell parameter such as -Command, in lower case.
func ParameterName(arg bash.Word) (name string, ok bool) {
	name = strings.ToLower(strings.TrimLeft(arg.Text, "-/"))
	return name, name != "" && len(name) < len(arg.Text) && !strings.ContainsAny(name, `/\ `)
}

// Abbreviates reports whether a parameter's name is one of those given, or the start of one, as PowerShell allows.
func Abbreviates(name string, full ...string) bool {
	return slices.ContainsFunc(full, func(f string) bool { return strings.HasPrefix(f, name) })
}

// SplitParameters makes two words of each -Name:value.
func SplitParameters(args []bash.Word) (words []bash.Word) {
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg.Text, ":"); ok && arg.IsOption() && arg.Text[1] != '-' {
			words, arg = append(words, bash.NewWord(name)), bash.NewWord(value)
		}
		words = append(words, arg)
	}
	return words
}
