package trace

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

func (t *tracer) simpleCommand(c *syntax.CallExpr, f frame) outcome {
	if len(c.Args) > 0 { // a cmdlet shows that the tool's shell is PowerShell
		_, isCmdlet := cmdletNamed(strings.ToLower(c.Args[0].Lit()), nil, false)
		f.windows = f.windows || isCmdlet
	}
	argv := t.fields(f, c.Args...)
	own := f
	for _, a := range c.Assigns {
		if a.Name != nil {
			own.state = t.assign(a, own, len(argv) > 0)
		}
	}
	if len(argv) == 0 {
		return leaving(own.state)
	}
	outer := t.allFiles
	t.allFiles = outer || slices.ContainsFunc(c.Args, func(w *syntax.Word) bool { return strings.HasSuffix(w.Lit(), "**") })
	result := t.run(argv, own)
	t.allFiles = outer
	if len(t.functions[argv[0]]) > 0 && f.depth <= bash.MaxNesting {
		// The program of that name still counts, since the definition may be in a branch that is not taken.
		result = leaving(t.function(argv[0], argv[1:], own)...)
	} else if len(t.functions[argv[0]]) > 0 {
		t.touchAnything()
	}
	if len(c.Assigns) == 0 {
		return result
	}
	// An assignment before a command lasts only as long as the command.
	restore := func(states []*state) (restored []*state) {
		for _, s := range states {
			for _, a := range c.Assigns {
				if a.Name != nil {
					s = s.restore(a.Name.Value, f.state)
				}
			}
			restored = append(restored, s)
		}
		return restored
	}
	return outcome{restore(result.ok), restore(result.failed), result.output}
}

// run follows one program with its expanded arguments.
func (t *tracer) run(argv []string, f frame) outcome {
	t.work -= len(argv)
	if len(argv) == 0 || t.exhausted() {
		return leaving(f.state)
	}
	if f.depth > bash.MaxNesting {
		t.touchAnything()
		return leaving(f.state)
	}
	if result, ok := t.builtin(argv[0], argv[1:], f); ok {
		return result
	}
	name, args := wrapper.Name(unmark(argv[0])), argv[1:]
	result := leaving(f.state)
	if cmd, known := cmdletNamed(name, args, f.windows); known {
		t.useCmdlet(cmd, args, f)
	} else if u, known := utilityNamed(name); known {
		result.output = t.use(u, args, f)
	} else if inner, wraps := t.wrapped(name, args, f); wraps {
		result = inner
	} else if len(t.functions[argv[0]]) == 0 {
		if isUnknown(name) || name == windows.Unreadable {
			t.touchAnything()
		}
		if strings.Contains(argv[0], "/") || strings.HasSuffix(argv[0], ".ps1") {
			t.record(f.state.dir(), argv[0], read|guessed) // it may be a script
		}
		t.guess(args, f)
	}
	return result
}

// child is the frame of a program that the shell starts.
func (f frame) child() frame {
	return frame{state: f.state.inherited(), input: f.input, depth: f.depth + 1}
}

func asWords(args []string) []bash.Word {
	words := make([]bash.Word, len(args))
	for i, arg := range args {
		words[i] = bash.NewWord(arg)
	}
	return words
}

// wrapped follows a program that runs other programs. It reports false for any other.
func (t *tracer) wrapped(name string, args []string, f frame) (result outcome, wraps bool) {
	result = leaving(f.state)
	if wrapper.IsShell(name) {
		result.output = t.shell(args, f)
		return result, true
	}
	words := asWords(args)
	scripts := wrapper.Scripts(name, words, f.input)
	for _, script := range scripts {
		t.script(script, windowsFrame(name, args, f.child()))
	}
	w, command, wraps := wrapper.Unwrap(name, words)
	if !wraps {
		return result, len(scripts) > 0
	}
	own, inner := args[:len(args)-len(command)], args[len(args)-len(command):]
	u := wrapperFiles[name]
	u.valued += " " + w.ValuedOptions()
	c := t.begin(u, own, f)
	switch name {
	case "builtin", "command":
		f.depth++
		return t.run(inner, f), true
	case "xargs":
		c.xargs(inner)
		return result, true
	}
	child := c.frame.child()
	for _, operand := range c.operands {
		if variable, value, _ := strings.Cut(operand, "="); bash.IsAssignment(operand) && syntax.ValidName(variable) {
			child.state = child.state.export(variable, value)
		}
	}
	if len(scripts) == 0 {
		result.output = t.run(inner, child).output
	}
	return result, true
}

// wrapperFiles lists the options with which a wrapper touches a file itself, or changes the folder.
var wrapperFiles = map[string]utility{
	"env":    {chdir: "C chdir"},
	"strace": {writes: "o"},
	"sudo":   {chdir: "D chdir"},
	"time":   {writes: "o output"},
	"uv":     {chdir: "directory", uses: "env-file"},
	"xargs":  {reads: "a arg-file", optional: "i"},
}

// turnsOff matches a shell's option such as +e.
var turnsOff = regexp.MustCompile(`^\+[A-Za-z]+$`)

// shell follows sh -c, a script on standard input, or notes the script's file. It returns the output.
func (t *tracer) shell(args []string, f frame) string {
	args = slices.Clone(args)
	for i, arg := range args {
		if turnsOff.MatchString(arg) {
			args[i] = "-" + arg[1:]
		}
	}
	c := t.begin(utility{valued: "o O", reads: "rcfile init-file", ordered: true}, args, f)
	child := f.child()
	switch {
	case c.has("c") && len(c.operands) > 0:
		child.state = child.state.set(parameters, c.operands[min(2, len(c.operands)):]...)
		return t.script(c.operands[0], child).output
	case c.has("s") || len(c.operands) == 0 || c.operands[0] == "-":
		child.input = ""
		return t.script(f.input, child).output
	}
	c.touch(read, c.operands[0])
	t.guess(c.operands[1:], f)
	return bash.Unknown
}

// xargs follows its command with the names on standard input, which are often unknown.
func (c *call) xargs(command []string) {
	input := c.frame.input
	if input == "" || c.has("a arg-file d delimiter") {
		input = bash.Unknown
	}
	replaced := c.value("I i replace")
	if replaced == "" && c.has("i replace") {
		replaced = "{}"
	}
	names := strings.Fields(input)
	if replaced != "" || c.has("0 null") {
		names = strings.Split(strings.TrimSpace(input), "\n")
	} else if strings.ContainsAny(input, `'"\`) {
		names = append(names, bash.Unknown)
	}
	child := c.frame.child()
	child.input = ""
	switch {
	case len(command) == 0:
	case replaced != "":
		c.runWith(command, replaced, names, child)
	case c.value("n max-args") == "1":
		c.runWith(append(slices.Clone(command), "{}"), "{}", names, child)
	default:
		c.run(slices.Concat(command, names), child)
	}
}

// runWith follows a command once for each name, which takes the place of the text replaced.
func (t *tracer) runWith(command []string, replaced string, names []string, f frame) {
	for _, name := range names {
		argv := make([]string, len(command))
		for i, arg := range command {
			if t.work -= len(arg) + strings.Count(arg, replaced)*len(name); t.exhausted() {
				return
			}
			argv[i] = strings.ReplaceAll(arg, replaced, name)
		}
		t.run(argv, f)
	}
}
