package shell

import (
	"slices"
	"strings"
)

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

// givesWindowsOption reports whether the arguments have an option in one of the spellings that Windows allows:
// in any case, shortened for a cmdlet (-rec for -Recurse), and joined for a switch (/s/q).
func givesWindowsOption(program string, args []word, option string) bool {
	option = strings.ToLower(option)
	verb, _, hasVerb := strings.Cut(program, "-")
	return slices.ContainsFunc(args, func(w word) bool {
		given := strings.ToLower(w.text)
		if hasVerb && slices.Contains(cmdletVerbs, verb) && w.isOption() {
			given, _, _ = strings.Cut(given, ":")
			return len(option) > 1 && len(given) > 1 && (strings.HasPrefix(option, given) || strings.HasPrefix(given, option))
		}
		return slices.Contains(takeSwitches, program) && strings.HasPrefix(option, "/") && strings.HasPrefix(given, "/") &&
			strings.Contains(given+"/", option+"/")
	})
}
