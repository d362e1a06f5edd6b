package shell

import (
	"slices"
	"strings"
)

// wrapper is a program that runs the rest of its arguments.
type wrapper struct {
	valued      string // the letters of its short options that take a value
	long        string // its long options that take one, between spaces
	operands    int    // arguments between its options and the command
	transparent bool   // with no options, it changes nothing that matters
}

var wrappers = map[string]wrapper{
	"builtin": {transparent: true},
	"busybox": {},
	"chroot":  {operands: 1},
	"command": {transparent: true},
	"doas":    {valued: "uC"},
	"env":     {valued: "uCa", long: " --unset --chdir --argv0 ", transparent: true},
	"exec":    {valued: "a", transparent: true},
	"flock":   {valued: "wE", long: " --timeout --wait ", operands: 1},
	"gsudo":   {valued: "ui", long: " --user --integrity "},
	"ionice":  {valued: "cn", long: " --class --classdata "},
	"nice":    {valued: "n", long: " --adjustment ", transparent: true},
	"nohup":   {},
	"npx":     {valued: "p", long: " --package "},
	"setsid":  {},
	"stdbuf":  {valued: "ioe", long: " --input --output --error "},
	"strace":  {valued: "eops"},
	"sudo":    {valued: "ugCDhpRrtTU", long: " --user --group --chdir --chroot --host --prompt --role --type "},
	"time":    {valued: "fo", long: " --format --output ", transparent: true},
	"timeout": {valued: "ks", long: " --kill-after --signal ", operands: 1, transparent: true},
	"winpty":  {},
	"xargs":   {valued: "adEILnPs", long: " --arg-file --delimiter --max-args --max-procs --max-chars "},
}

// runners are wrappers under one subcommand.
var runners = map[string]string{"bundle": "exec", "npm": "exec", "pipenv": "run", "pnpm": "exec", "poetry": "run", "uv": "run"}

var shells = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "git-bash"}

// part makes a part of a program's words, and follows it into whatever it runs.
func (s *Script) part(words []word, input string, depth int) (p part, err error) {
	if depth > maxNesting {
		return p, errNesting
	}
	p.words = words
	s.opaque = s.opaque || slices.ContainsFunc(words, func(w word) bool { return !w.known })
	name, args := wrapperName(words[0].text), words[1:]
	scripts := scriptsOf(name, args, input)
	for i := 0; i < len(scripts) && err == nil; i++ {
		var inner []part
		inner, err = s.parse(scripts[i], depth+1)
		p.inner = append(p.inner, inner...)
	}
	var (
		commands [][]word
		assigned []word // by the wrapper, as in env A=1 ls
	)
	switch w, command, wraps := unwrap(name, args); {
	case slices.Contains(shells, name):
		p.transparent = len(args) == 2 && args[0].hasLetter('c') && strings.Trim(args[0].text, "-cleu") == ""
	case name == "find":
		commands = findActions(args)
	case wraps:
		commands = [][]word{command}
		own := args[:len(args)-len(commands[0])]
		assigned = slices.DeleteFunc(slices.Clone(own), func(w word) bool { return !isAssignment(w.text) })
		s.assigned = append(s.assigned, assigned...)
		plain := w.operands
		if name == "env" {
			plain = len(assigned)
		}
		p.transparent = w.transparent && len(own) == plain && !slices.ContainsFunc(own, func(w word) bool { return !w.isFixed() })
	}
	// Another program may have a wrapper's name, unless the system's PATH or bin folders supply it.
	p.transparent = p.transparent && slices.Contains([]string{name, "/bin/" + name, "/usr/bin/" + name}, words[0].text) ||
		isPlainPowerShell(words)
	for _, command := range commands {
		if len(command) > 0 && err == nil {
			var inner part
			inner, err = s.part(command, input, depth+1)
			inner.assigned = assigned
			p.inner = append(p.inner, inner)
		}
	}
	return p, err
}

// unwrap returns the command that a wrapper or a runner runs. It reports false for any other program.
func unwrap(name string, args []word) (w wrapper, command []word, wraps bool) {
	if len(args) > 0 && runners[name] != "" && runners[name] == args[0].text {
		w = wrapper{long: " --with --project --directory --python --env-file "}
		return w, w.command(args[1:]), true
	}
	if name == "command" && len(args) > 0 && strings.EqualFold(args[0].text, "-v") { // it only looks the name up
		return w, nil, true
	}
	w, wraps = wrappers[name]
	return w, w.command(args), wraps
}

// command returns the arguments after the wrapper's own, and after any NAME=value.
func (w wrapper) command(args []word) []word {
	for operands := w.operands; len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case w.takesValue(arg) && len(args) > 1:
			args = args[1:]
		case arg.isOption() || arg.text == "-" || isAssignment(arg.text):
		case operands > 0:
			operands--
		default:
			return args
		}
	}
	return nil
}

func (w wrapper) takesValue(arg word) bool {
	if !arg.isOption() || arg.text[1] == '-' {
		return strings.Contains(w.long, " "+arg.text+" ")
	}
	return strings.IndexAny(arg.text, w.valued) == len(arg.text)-1 // else the value is joined to it
}

// scriptsOf returns the texts that a program may run as shell commands.
func scriptsOf(name string, args []word, input string) []string {
	switch {
	case name == "eval":
		return []string{spaced(args)}
	case name == "watch":
		return []string{spaced(wrapper{valued: "n"}.command(args))}
	case name == "trap":
		return []string{spaced(afterOptions(args))}
	case name == "env":
		return valuesOf(args, 'S', "--split-string")
	case name == "flock":
		return valuesOf(args, 'c', "--command")
	case name == "su" || slices.Contains(shells, name):
		if scripts := valuesOf(args, 'c', "--command"); scripts != nil {
			return scripts
		}
		return []string{input}
	}
	return windowsScripts(name, args, input)
}

// valuesOf returns what may be an option's value. A shell lets other options, and their values, come first.
func valuesOf(args []word, letter rune, long string) (values []string) {
	given := false
	for _, arg := range args {
		joined, isJoined := strings.CutPrefix(arg.text, long+"=")
		switch {
		case isJoined:
			return []string{joined}
		case !given:
			given = arg.hasLetter(letter) || arg.text == long
		case !arg.isOption():
			values = append(values, arg.text)
			if !slices.Contains([]string{"pipefail", "errexit", "nounset", "xtrace"}, arg.text) {
				return values
			}
		}
	}
	return values
}

func findActions(args []word) (commands [][]word) {
	for i := 0; i < len(args); i++ {
		if !beginsFindAction(args[i].text) {
			continue
		}
		from := i + 1
		for i < len(args) && !endsFindAction(args[i].text) {
			i++
		}
		commands = append(commands, args[from:i])
	}
	return commands
}
