package shell

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// windowsScripts returns, in bash, what a Windows shell or launcher may run.
func windowsScripts(name string, args []word, input string) []string {
	switch name {
	case "cmd":
		return cmdScripts(args, input)
	case "powershell", "pwsh":
		return powerShellScripts(args, input)
	case "invoke-expression", "iex":
		return []string{translateFed(fromPowerShell, spaced(afterOptions(args)))}
	case "start-process", "saps", "start":
		return []string{startedScript(args)}
	case "wsl":
		return wslScripts(args, input)
	}
	return nil
}

// translateFed translates the code that a shell is fed. If the command does not spell it out, it comes from a pipe.
func translateFed(translate func(string) string, code string) string {
	if code == "" {
		return unreadableScript
	}
	return translate(code)
}

// cmdSwitch finds /c, /k or /r. Git's bash needs //c, other switches may be joined on, and so may the command.
var cmdSwitch = regexp.MustCompile(`(?is)^(?:/+[^/\s]+)*?/+[ckr](.*)$`)

func cmdScripts(args []word, input string) []string {
	for i, arg := range args {
		match := cmdSwitch.FindStringSubmatch(arg.text)
		if match == nil {
			continue
		}
		if args = args[i+1:]; match[1] != "" {
			args = slices.Insert(slices.Clone(args), 0, wordOf(match[1]))
		}
		line := windowsLine(args)
		// cmd drops the first quote and the last, unless they are the only two and stand around a program's path.
		last := strings.LastIndexByte(line, '"')
		if !strings.HasPrefix(line, `"`) || last == 0 {
			return []string{fromCmd(line)}
		}
		scripts := []string{fromCmd(line[1:last] + line[last+1:])}
		if absoluteWindowsPath.MatchString(args[0].text) {
			scripts = append(scripts, fromCmd(line))
		}
		return scripts
	}
	return []string{translateFed(fromCmd, input)}
}

var absoluteWindowsPath = regexp.MustCompile(`^([A-Za-z]:|\$\{_\})?[\\/]`)

// parameterOf returns the name in a PowerShell parameter such as -Command, in lower case.
func parameterOf(arg word) (name string, ok bool) {
	name = strings.ToLower(strings.TrimLeft(arg.text, "-/"))
	return name, name != "" && len(name) < len(arg.text) && !strings.ContainsAny(name, `/\ `)
}

// shortens reports whether a parameter's name is one of those given, or the start of one, as PowerShell allows.
func shortens(name string, full ...string) bool {
	return slices.ContainsFunc(full, func(f string) bool { return strings.HasPrefix(f, name) })
}

func powerShellScripts(args []word, input string) []string {
	for ; len(args) > 0; args = args[1:] {
		name, isParameter := parameterOf(args[0])
		switch {
		case args[0].text == "-": // the code is on standard input
		case !isParameter:
			return []string{fromPowerShell(spaced(args))}
		case shortens(name, "command", "commandwithargs", "cwa"):
			if code := spaced(args[1:]); code != "-" {
				return []string{fromPowerShell(code)}
			}
		case shortens(name, "encodedcommand", "ec") && len(args) > 1:
			return []string{translateFed(fromPowerShell, decodeCommand(args[1].text))}
		case shortens(name, "file") && len(args) > 1 && args[1].text != "-":
			var t translation
			t.add(args[1:], nil)
			return []string{t.String()}
		case shortens(name, "help", "?"), shortens(name, "version") && len(args) == 1:
			return nil
		case len(args) > 1 && name != "i" && name != "s" && shortens(name, powerShellValued...):
			args = args[1:]
		}
	}
	return []string{translateFed(fromPowerShell, input)}
}

// powerShellValued are the parameters of PowerShell itself that take a value.
var powerShellValued = []string{
	"configurationfile", "configurationname", "custompipename", "ea", "encodedarguments", "ep", "executionpolicy", "if",
	"inputformat", "of", "outputformat", "psconsolefile", "version", "wd", "windowstyle", "workingdirectory", "settingsfile",
}

// decodeCommand reads the value of -EncodedCommand, which is UTF-16 in base64. It returns "" for any other value.
func decodeCommand(encoded string) string {
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	if err != nil || len(raw)%2 != 0 {
		return ""
	}
	code, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(raw) // it replaces what is invalid
	return string(code)
}

// plainPowerShell finds PowerShell on the PATH, or where Windows installs it.
var plainPowerShell = regexp.MustCompile(
	`(?i)^(/usr/bin/|c:/windows/system32/windowspowershell/v1\.0/|c:/program files/powershell/7/)?(powershell|pwsh)(\.exe)?$`)

// isPlainPowerShell reports whether the words only have PowerShell run a command, as Codex does on Windows.
func isPlainPowerShell(words []word) bool {
	command := slices.IndexFunc(words[1:], func(w word) bool { return !isOneOf(w, "-noprofile", "-nologo", "-noninteractive") }) + 1
	return plainPowerShell.MatchString(forwardSlashes(words[0].text)) && isOneOf(words[command], "-command", "-c") &&
		spaced(words[command+1:]) != "-"
}

// These are the parameters of Start-Process, other than the program's: those that take a value, and the rest.
var (
	startValued = []string{
		"credential", "environment", "erroraction", "redirectstandarderror", "redirectstandardinput", "redirectstandardoutput",
		"verb", "windowstyle", "workingdirectory",
	}
	startFlags = []string{"args", "argumentlist", "loaduserprofile", "nnw", "nonewwindow", "passthru", "usenewenvironment", "wait"}
)

// startedScript returns what Start-Process runs.
func startedScript(args []word) string {
	args = splitParameters(args)
	var words []word
	for i := 0; i < len(args); i++ {
		name, isParameter := parameterOf(args[i])
		switch {
		case !isParameter, !args[i].isOption(), args[i].text[1] == '-', len(name) == 1 && i > 0: // the program's own
			words = append(words, args[i])
		case shortens(name, "filepath", "path") && i+1 < len(args):
			i++
			words = slices.Insert(words, 0, args[i])
		case shortens(name, startValued...):
			i++
		case !shortens(name, startFlags...):
			words = append(words, args[i])
		}
	}
	var t translation
	if len(words) == 0 || strings.Contains(programName(words[0].text), placeholder) {
		t.addUnreadable()
	}
	if len(words) > 0 { // the arguments are joined with no quotes, and the program splits them again
		t.add(slices.Concat(words[:1], windowsWords(spaced(words[1:]))), nil)
	}
	return t.String()
}

// splitParameters makes two words of each -Name:value.
func splitParameters(args []word) (words []word) {
	for _, arg := range args {
		if name, value, ok := strings.Cut(arg.text, ":"); ok && arg.isOption() && arg.text[1] != '-' {
			words, arg = append(words, wordOf(name)), wordOf(value)
		}
		words = append(words, arg)
	}
	return words
}

var wslValued = []string{"-d", "--distribution", "--distribution-id", "-u", "--user", "--cd", "--shell-type"}

// wslScripts returns what wsl runs: a program after -e, and otherwise the rest of its command line, in a shell.
func wslScripts(args []word, input string) []string {
	for len(args) > 0 && (args[0].isOption() || args[0].text == "~") {
		option := args[0].text
		args = args[1:]
		switch {
		case option == "-e" || option == "--exec":
			var t translation
			t.add(args, nil)
			return []string{t.String()}
		case option == "--" && len(args) > 0:
			return wslLine(args)
		case slices.Contains(wslValued, option) && len(args) > 0:
			args = args[1:]
		}
	}
	if len(args) == 0 {
		return []string{input}
	}
	return wslLine(args)
}

func wslLine(args []word) []string {
	if len(args) == 1 {
		return []string{args[0].text}
	}
	texts := make([]string, len(args))
	for i, arg := range args {
		// Windows quotes only the words with spaces, so the shell reads the others, such as &&, as its own.
		if texts[i] = arg.text; strings.ContainsAny(arg.text, " \t\n'\"") {
			texts[i] = `"` + escapeInQuotes.Replace(arg.text) + `"`
		}
	}
	return []string{strings.Join(texts, " ")}
}

var escapeInQuotes = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
