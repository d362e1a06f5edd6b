// Package wrapper knows the programs that run other programs, such as sudo, xargs, find and sh -c, and finds what
// they run.
package wrapper

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

// Program is a program that runs the rest of its arguments.
type Program struct {
	valued      string // the letters of its short options that take a value
	long        string // its long options that take one, between spaces
	Operands    int    // arguments between its options and the command
	Transparent bool   // with no options, it changes nothing that matters
}

var wrappers = map[string]Program{
	"builtin": {Transparent: true},
	"busybox": {},
	"chroot":  {Operands: 1},
	"command": {Transparent: true},
	"doas":    {valued: "uC"},
	"env":     {valued: "uCa", long: " --unset --chdir --argv0 ", Transparent: true},
	"exec":    {valued: "a", Transparent: true},
	"flock":   {valued: "wE", long: " --timeout --wait ", Operands: 1},
	"gsudo":   {valued: "ui", long: " --user --integrity "},
	"ionice":  {valued: "cn", long: " --class --classdata "},
	"nice":    {valued: "n", long: " --adjustment ", Transparent: true},
	"nohup":   {},
	"npx":     {valued: "p", long: " --package "},
	"setsid":  {},
	"stdbuf":  {valued: "ioe", long: " --input --output --error "},
	"strace":  {valued: "eops"},
	"sudo":    {valued: "ugCDhpRrtTU", long: " --user --group --chdir --chroot --host --prompt --role --type "},
	"time":    {valued: "fo", long: " --format --output ", Transparent: true},
	"timeout": {valued: "ks", long: " --kill-after --signal ", Operands: 1, Transparent: true},
	"winpty":  {},
	"xargs":   {valued: "adEILnPs", long: " --arg-file --delimiter --max-args --max-procs --max-chars "},
}

// runners maps a program to the subcommand with which it runs another, as in npm exec.
var runners = map[string]string{"bundle": "exec", "npm": "exec", "pipenv": "run", "pnpm": "exec", "poetry": "run", "uv": "run"}

var shells = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "git-bash"}

// IsShell reports whether a program is bash, or a shell that is read as bash.
func IsShell(name string) bool { return slices.Contains(shells, name) }

// ValuedOptions lists the wrapper's own options that take a value, without dashes and between spaces.
func (w Program) ValuedOptions() string {
	return strings.Join(strings.Split(w.valued, ""), " ") + strings.ReplaceAll(w.long, " --", " ")
}

// Unwrap returns the command that a wrapper or a runner runs. It reports false for any other program.
func Unwrap(name string, args []bash.Word) (w Program, command []bash.Word, wraps bool) {
	if len(args) > 0 && runners[name] != "" && runners[name] == args[0].Text {
		w = Program{long: " --with --project --directory --python --env-file "}
		return w, w.command(args[1:]), true
	}
	if name == "command" && len(args) > 0 && strings.EqualFold(args[0].Text, "-v") { // it only looks the name up
		return w, nil, true
	}
	w, wraps = wrappers[name]
	return w, w.command(args), wraps
}

// command returns the arguments after the wrapper's own, and after any NAME=value.
func (w Program) command(args []bash.Word) []bash.Word {
	for operands := w.Operands; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case w.takesValue(arg) && len(args) > 1:
			args = args[1:]
		case arg.IsOption() || arg.Text == "-" || bash.IsAssignment(arg.Text):
		case operands > 0:
			operands--
		default:
			return args
		}
	}
	return nil
}

func (w Program) takesValue(arg bash.Word) bool {
	if !arg.IsOption() || arg.Text[1] == '-' {
		return strings.Contains(w.long, " "+arg.Text+" ")
	}
	return strings.IndexAny(arg.Text, w.valued) == len(arg.Text)-1 // else the value is joined to it
}

// Scripts returns the texts that a program may run as shell commands.
func Scripts(name string, args []bash.Word, input string) []string {
	switch {
	case name == "eval":
		return []string{bash.JoinWords(args)}
	case name == "watch":
		return []string{bash.JoinWords(Program{valued: "n"}.command(args))}
	case name == "trap":
		return []string{bash.JoinWords(bash.AfterOptions(args))}
	case name == "env":
		return valuesOf(args, 'S', "--split-string")
	case name == "flock":
		return valuesOf(args, 'c', "--command")
	case name == "su" || IsShell(name):
		if scripts := valuesOf(args, 'c', "--command"); scripts != nil {
			return scripts
		}
		return []string{input}
	}
	return windows.Scripts(name, args, input)
}

// valuesOf returns what may be an option's value. A shell lets other options, and their values, come first.
func valuesOf(args []bash.Word, letter rune, long string) (values []string) {
	given := false
	for _, arg := range args {
		joined, isJoined := strings.CutPrefix(arg.Text, long+"=")
		switch {
		case isJoined:
			return []string{joined}
		case !given:
			given = arg.HasLetter(letter) || arg.Text == long
		case !arg.IsOption():
			values = append(values, arg.Text)
			if !slices.Contains([]string{"pipefail", "errexit", "nounset", "xtrace"}, arg.Text) {
				return values
			}
		}
	}
	return values
}

// Name is the name by which a program may be known to run others. It is empty for a project's own ./start or
// ./cmd, which has nothing to do with Windows.
func Name(text string) string {
	if strings.HasSuffix(text, "/start") || strings.HasSuffix(text, "/cmd") && !strings.Contains(strings.ToLower(text), "system32") {
		return ""
	}
	return bash.ProgramName(text)
}
