package trace

import (
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// tracer follows every branch of a script, keeping track of the folder and the variables, and notes the files.
type tracer struct {
	// allFiles is set while ** stands for every file below a folder, and not for a selection. That is so if the command
	// spells it out, and in an action of find that no test comes before.
	allFiles bool

	source *shell.Script
	files  []File
	seen   map[File]bool
	// work is how much more the tracer may do. When it runs out, the tracer stops.
	work int
	// flat makes the tracer look at each statement once and on its own.
	flat      bool
	functions map[string][]*syntax.Stmt
	// computed holds the variables that are always unknown: $_, and those that arithmetic or ${x:=y} may change.
	computed map[string]bool
	// jumps are the states at each break, continue and return so far.
	jumps []*state
	// locals are the variables that the functions being followed have declared.
	locals []string
	// items are the files that PowerShell listed last. A translation keeps no pipes, so they may be any cmdlet's input.
	items []string
}

func newTracer(source *shell.Script, work int) *tracer {
	return &tracer{source: source, work: work, seen: map[File]bool{}, functions: map[string][]*syntax.Stmt{}, computed: map[string]bool{"_": true}}
}

func (t *tracer) exhausted() bool { return t.work < 0 }

// frame is the context in which a statement runs.
type frame struct {
	state *state
	// input is the text on standard input, as far as the script spells it out.
	input string
	// tested is set if the script acts on the statement's failure. Otherwise a cd is taken to succeed.
	tested bool
	// windows is set where a backslash separates folders, and names such as cp are PowerShell's.
	windows bool
	depth   int // of wrappers, nested shells and function calls
}

func (f frame) in(s *state) frame {
	f.state = s
	return f
}

func (f frame) testing() frame {
	f.tested = true
	return f
}

// outcome holds the states that a statement may leave when it succeeds, and when it fails. After exit there are none.
type outcome struct {
	ok, failed []*state
	output     string
}

func leaving(states ...*state) outcome { return outcome{states, states, bash.Unknown} }

func (o outcome) states() []*state { return union(o.ok, o.failed) }

func (o outcome) or(other outcome) outcome {
	if o.output != other.output {
		o.output = bash.Unknown
	}
	return outcome{union(o.ok, other.ok), union(o.failed, other.failed), o.output}
}
