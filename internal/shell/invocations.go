package shell

import (
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
	"github.com/agentlog/agentlog/internal/shell/internal/wrapper"
)

// Invocation is one program that a script may run. A part of a word that is known only then is spelled as ${_}.
type Invocation struct {
	// Path is the program as the script spells it. Name is that in lower case, without folder, extension or version.
	Path, Name string
	Args       []string
}

// Invocations lists what the script may run, in the same places in which [Script.Runs] looks. It is for a caller that
// must read a program's arguments more closely than a pattern can.
func (s *Script) Invocations() (all []Invocation) {
	anyPart(s.parts, func(p part) bool {
		one := Invocation{Path: p.words[0].Text, Name: wrapper.WithoutVersion(bash.ProgramName(p.words[0].Text))}
		for _, word := range p.words[1:] {
			one.Args = append(one.Args, word.Text)
		}
		all = append(all, one)
		return false
	})
	return all
}

// SetsVariable reports whether the script has an assignment anywhere.
func (s *Script) SetsVariable() bool { return len(s.assigned) > 0 }
