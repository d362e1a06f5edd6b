package windows

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// Scripts returns, in bash, what a Windows shell or launcher may run.
func Scripts(name string, args []bash.Word, input string) []string {
	switch name {
	case "cmd":
		return cmdScripts(args, input)
	case "powershell", "pwsh":
		return powerShellScripts(args, input)
	case "invoke-expression", "iex":
		return []string{translateFed(fromPowerShell, bash.JoinWords(bash.AfterOptions(args)))}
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

func cmdScripts(args []bash.Word, input string) []string {
	for i, arg := range args {
		match := cmdSwitch.FindStringSubmatch(arg.Text)
		if match == nil {
			continue
		}
		if args = args[i+1:]; match[1] != "" {
			args = slices.Insert(slices.Clone(args), 0, bash.NewWord(match[1]))
		}
		line := joinCommandLine(args)
		// cmd drops the first quote and the last, unless they are the only two and stand around a program's path.
		last := strings.LastIndexByte(line, '"')
		if !strings.HasPrefix(line, `"`) || last == 0 {
			return []string{fromCmd(line)}
		}
		scripts := []string{fromCmd(line[1:last] + line[last+1:])}
		if absoluteWindowsPath.MatchString(args[0].Text) {
			scripts = append(scripts, fromCmd(line))
		}
		return scripts
	}
	return []string{translateFed(fromCmd, input)}
}

var absoluteWindowsPath = regexp.MustCompile(`^([A-Za-z]:|\$\{_\})?[\\/]`)

func powerShellScripts(args []bash.Word, input string) []string {
	for ; len(args) > 0; args = args[1:] {
		name, isParameter := ParameterName(args[0])
		switch {
		case args[0].Text == "-": // the code is on standard input
		case !isParameter:
			return []string{fromPowerShell(bash.JoinWords(args))}
		case Abbreviates(name, "command", "commandwithargs", "cwa"):
			if code := bash.JoinWords(args[1:]); code != "-" {
				return []string{fromPowerShell(code)}
			}
		case Abbreviates(name, "encodedcommand", "ec") && len(args) > 1:
			return []string{translateFed(fromPowerShell, decodeCommand(args[1].Text))}
		case Abbreviates(name, "file") && len(args) > 1 && args[1].Text != "-":
			var t translation
			t.add(args[1:], nil)
			return []string{t.String()}
		case Abbreviates(name, "help", "?"), Abbreviates(name, "version") && len(args) == 1:
			return nil
		case len(args) > 1 && name != "i" && name != "s" && Abbreviates(name, powerShellValued...):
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

// IsPlainPowerShell reports whether the words only have PowerShell run a command, as Codex does on Windows.
func IsPlainPowerShell(words []bash.Word) bool {
	command := slices.IndexFunc(words[1:], func(w bash.Word) bool { return !isOneOf(w, "-noprofile", "-nologo", "-noninteractive") }) + 1
	return plainPowerShell.MatchString(pathtext.ForwardSlashes(words[0].Text)) && isOneOf(words[command], "-command", "-c") &&
		bash.JoinWords(words[command+1:]) != "-"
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
func startedScript(args []bash.Word) string {
	args = SplitParameters(args)
	var words []bash.Word
	for i := 0; i < len(args); i++ {
		name, isParameter := ParameterName(args[i])
		switch {
		case !isParameter, !args[i].IsOption(), args[i].Text[1] == '-', len(name) == 1 && i > 0: // the program's own
			words = append(words, args[i])
		case Abbreviates(name, "filepath", "path") && i+1 < len(args):
			i++
			words = slices.Insert(words, 0, args[i])
		case Abbreviates(name, startValued...):
			i++
		case !Abbreviates(name, startFlags...):
			words = append(words, args[i])
		}
	}
	var t translation
	if len(words) == 0 || strings.Contains(bash.ProgramName(words[0].Text), bash.Unknown) {
		t.addUnreadable()
	}
	if len(words) > 0 { // the arguments are joined with no quotes, and the program splits them again
		t.add(slices.Concat(words[:1], splitCommandLine(bash.JoinWords(words[1:]))), nil)
	}
	return t.String()
}

var wslValued = []string{"-d", "--distribution", "--distribution-id", "-u", "--user", "--cd", "--shell-type"}

// wslScripts returns what wsl runs: a program after -e, and otherwise the rest of its command line, in a shell.
func wslScripts(args []bash.Word, input string) []string {
	for len(args) > 0 && (args[0].IsOption() || args[0].Text == "~") {
		option := args[0].Text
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

func wslLine(args []bash.Word) []string {
	if len(args) == 1 {
		return []string{args[0].Text}
	}
	texts := make([]string, len(args))
	for i, arg := range args {
		// Windows quotes only the words with spaces, so the shell reads the others, such as &&, as its own.
		if texts[i] = arg.Text; strings.ContainsAny(arg.Text, " \t\n'\"") {
			texts[i] = `"` + escapeInQuotes.Replace(arg.Text) + `"`
		}
	}
	return []string{strings.Join(texts, " ")}
}

var escapeInQuotes = strings.NewReplacer(`"`, `\"`, `\`, `\\`)
