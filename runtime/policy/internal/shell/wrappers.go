package shell

import (
	"path"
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
	"ionice":  {valued: "cn", long: " --class --classdata "},
	"nice":    {valued: "n", long: " --adjustment ", transparent: true},
	"nohup":   {},
	"setsid":  {},
	"stdbuf":  {valued: "ioe", long: " --input --output --error "},
	"sudo":    {valued: "ugCDhpRrtTU", long: " --user --group --chdir --chroot --host --prompt --role --type "},
	"time":    {valued: "fo", long: " --format --output ", transparent: true},
	"timeout": {valued: "ks", long: " --kill-after --signal ", operands: 1, transparent: true},
	"xargs":   {valued: "adEILnPs", long: " --arg-file --delimiter --max-args --max-procs --max-chars "},
}

var shells = []string{"sh", "bash", "zsh", "dash", "ash", "ksh"}

// part makes a part of a program's words, and follows it into whatever it runs.
func (s *Script) part(words []word, input string, depth int) (p part, err error) {
	if depth > maxNesting {
		return p, errNesting
	}
	p.words = words
	s.opaque = s.opaque || slices.ContainsFunc(words, func(w word) bool { return !w.known })
	name, args := path.Base(words[0].text), words[1:]
	var commands [][]word
	switch w, wraps := wrappers[name]; {
	case slices.Contains(shells, name) || name == "su":
		var script string
		script, p.transparent = shellScript(args, input)
		p.transparent = p.transparent && name != "su"
		p.inner, err = s.parse(script, depth+1)
	case name == "eval" || name == "watch" || name == "trap" || name == "env" && hasOption(args, "-S"):
		p.inner, err = s.parse(spaced(wrapper{valued: "n"}.command(args)), depth+1)
	case name == "find":
		commands = findActions(args)
	case name == "command" && (hasOption(args, "-v") || hasOption(args, "-V")): // it only looks the name up
	case wraps:
		commands = [][]word{w.command(args)}
		p.transparent = w.transparent && len(commands[0]) == len(args)-w.operands
	}
	// Another program may have a wrapper's name, unless the system's PATH or bin folders supply it.
	p.transparent = p.transparent && slices.Contains([]string{name, "/bin/" + name, "/usr/bin/" + name}, words[0].text)
	for _, command := range commands {
		if len(command) > 0 && err == nil {
			var inner part
			inner, err = s.part(command, input, depth+1)
			p.inner = append(p.inner, inner)
		}
	}
	return p, err
}

func hasOption(args []word, option string) bool { return len(args) > 0 && args[0].text == option }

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

func isAssignment(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.ContainsAny(name, " \t\n")
}

func (w wrapper) takesValue(arg word) bool {
	if !arg.isOption() || arg.text[1] == '-' {
		return strings.Contains(w.long, " "+arg.text+" ")
	}
	return strings.IndexAny(arg.text, w.valued) == len(arg.text)-1 // else the value is joined to it
}

// shellScript returns what a shell is given to run, and whether it is given nothing else, as in sh -c SCRIPT.
func shellScript(args []word, input string) (script string, plain bool) {
	dashC := slices.IndexFunc(args, func(w word) bool { return w.hasLetter('c') || w.text == "--command" })
	if dashC < 0 {
		return input, false
	}
	rest := args[dashC+1:]
	for len(rest) > 1 && rest[0].isOption() {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return "", false
	}
	return rest[0].text, len(args) == 2 && dashC == 0 && strings.Trim(args[0].text, "-cleu") == ""
}

func findActions(args []word) (commands [][]word) {
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i].text) {
			continue
		}
		from := i + 1
		for i < len(args) && args[i].text != ";" && args[i].text != "+" {
			i++
		}
		commands = append(commands, args[from:i])
	}
	return commands
}
