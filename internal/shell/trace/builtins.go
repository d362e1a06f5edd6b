package trace

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// assign returns the state after an assignment.
func (t *tracer) assign(a *syntax.Assign, f frame, exported bool) *state {
	name := a.Name.Value
	values := []string{t.text(f, a.Value, "")}
	if a.Naked {
		values = f.state.values(name)
	}
	if a.Array != nil {
		values = nil
		for _, element := range a.Array.Elems {
			if element.Index != nil {
				values = append(values, bash.Unknown)
			}
			if element.Value != nil {
				values = append(values, t.fields(f, element.Value)...)
			}
		}
	}
	switch {
	case a.Index != nil:
		values = []string{bash.Unknown}
	case a.Append && a.Array != nil:
		values = slices.Concat(f.state.values(name), values)
	case a.Append:
		values = []string{f.state.value(name) + values[0]}
	}
	t.work -= len(values) + len(f.state.value(name))
	if exported {
		return f.state.export(name, values...)
	}
	return f.state.set(name, values...)
}

// declare follows export, local, declare and their like.
func (t *tracer) declare(c *syntax.DeclClause, f frame) *state {
	exported, converts := c.Variant.Value == "export", false
	for _, a := range c.Args {
		if a.Name == nil {
			option := bash.Word{Text: t.text(f, a.Value, "")}
			exported = exported || option.HasLetter('x')
			converts = converts || strings.Trim(option.Text, "-xrag") != "" // as -i and -n do
			continue
		}
		if f.state = t.assign(a, f, exported); converts {
			t.computed[a.Name.Value] = true
		}
		if c.Variant.Value != "export" && c.Variant.Value != "readonly" {
			t.locals = append(t.locals, a.Name.Value)
		}
	}
	return f.state
}

// builtin follows the commands that change the shell itself. It reports false for any other.
func (t *tracer) builtin(name string, args []string, f frame) (outcome, bool) {
	s := f.state
	if command := bash.FolderCommand(strings.ToLower(name)); command != "" {
		if f.windows || command != name {
			args = cmdlet{positional: "path"}.parse(args).values("path")
		}
		result := leaving(changeDir(s, command, args))
		if f.tested {
			result.failed = []*state{s}
		}
		return result, true
	}
	switch name {
	case "break", "continue", "return":
		t.jumps = append(t.jumps, s)
		return outcome{}, true
	case "exit":
		return outcome{}, true
	case "eval":
		return t.script(strings.Join(args, " "), f), true
	case "trap":
		parsed := utility{}.parse(args)
		t.script(parsed.shift(), f)
		return leaving(s), true
	case "read", "mapfile", "readarray", "getopts", "unset":
		return leaving(s.forget(args...)), true
	case "printf":
		if len(args) > 1 && args[0] == "-v" {
			return leaving(s.forget(args[1])), true
		}
	case "shift":
		return leaving(s.forget(parameters)), true
	case "set":
		if len(args) > 0 && args[0] == "--" {
			return leaving(s.set(parameters, args[1:]...)), true
		}
		if len((utility{valued: "o"}).parse(args).operands) > 0 {
			s = s.forget(parameters)
		}
		return leaving(s), true
	}
	return outcome{}, false
}

func changeDir(s *state, name string, args []string) *state {
	operands, stack := utility{}.parse(args).operands, s.values(dirStack)
	switch {
	case name == "cd" && len(operands) == 0:
		return s.chdir(s.value("HOME"))
	case name == "cd" && operands[0] == "-":
		return s.chdir(s.value("OLDPWD"))
	case name == "cd":
		return s.chdir(operands[0])
	case name == "popd" && len(args) == 0 && len(stack) > 0:
		return s.chdir(stack[0]).set(dirStack, stack[1:]...)
	case name == "pushd" && len(args) == 1 && len(operands) == 1 && !strings.HasPrefix(operands[0], "+") && len(stack) < bash.MaxNesting:
		return s.chdir(operands[0]).set(dirStack, append([]string{s.dir()}, stack...)...)
	}
	return s.chdir(bash.Unknown).forget(dirStack)
}

// function follows a call of a function that the script defines. It returns the states that the call may leave.
func (t *tracer) function(name string, args []string, f frame) (states []*state) {
	f.depth++
	locals, jumps := len(t.locals), len(t.jumps)
	for _, body := range t.functions[name] {
		if t.exhausted() {
			break
		}
		for _, s := range t.body([]*syntax.Stmt{body}, f, f.state.set(parameters, args...)) {
			states = union(states, []*state{s.forget(t.locals[locals:]...).set(parameters, f.state.values(parameters)...)})
		}
	}
	t.locals, t.jumps = t.locals[:locals], t.jumps[:jumps]
	return states
}
