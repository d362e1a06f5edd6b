package shell

import (
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
	"github.com/agentlog/agentlog/internal/shell/windows"
)

// part is one program with its arguments, and what it in turn runs, as sudo and sh -c do.
type part struct {
	words []bash.Word
	inner []part
	// assigned has the NAME=value words before the program. Its inner parts inherit them.
	assigned []bash.Word
	// transparent is set for a wrapper that adds nothing to what its inner parts may do.
	transparent bool
}

// part makes a part of a program's words, and follows it into whatever it runs.
func (s *Script) part(words []bash.Word, input string, depth int) (p part, err error) {
	if depth > bash.MaxNesting {
		return p, errNesting
	}
	p.words = words
	s.opaque = s.opaque || slices.ContainsFunc(words, func(w bash.Word) bool { return !w.Known })
	name, args := wrapper.Name(words[0].Text), words[1:]
	scripts := wrapper.Scripts(name, args, input)
	for i := 0; i < len(scripts) && err == nil; i++ {
		var inner []part
		inner, err = s.parse(scripts[i], depth+1)
		p.inner = append(p.inner, inner...)
	}
	var (
		commands [][]bash.Word
		assigned []bash.Word // by the wrapper, as in env A=1 ls
	)
	switch w, command, wraps := wrapper.Unwrap(name, args); {
	case wrapper.IsShell(name):
		p.transparent = len(args) == 2 && args[0].HasLetter('c') && strings.Trim(args[0].Text, "-cleu") == ""
	case name == "find":
		commands = wrapper.FindActions(args)
	case wraps:
		commands = [][]bash.Word{command}
		own := args[:len(args)-len(commands[0])]
		assigned = slices.DeleteFunc(slices.Clone(own), func(w bash.Word) bool { return !bash.IsAssignment(w.Text) })
		s.assigned = append(s.assigned, assigned...)
		plain := w.Operands
		if name == "env" {
			plain = len(assigned)
		}
		p.transparent = w.Transparent && len(own) == plain && !slices.ContainsFunc(own, func(w bash.Word) bool { return !w.IsFixed() })
	}
	// Another program may have a wrapper's name, unless the system's PATH or bin folders supply it.
	p.transparent = p.transparent && slices.Contains([]string{name, "/bin/" + name, "/usr/bin/" + name}, words[0].Text) ||
		windows.IsPlainPowerShell(words)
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
