package when

import (
	"github.com/agentlog/agentlog/internal/codemode"
	"github.com/agentlog/agentlog/internal/controls/files"
)

// HiddenCalls is why a script that cannot be read in full cannot be judged.
const HiddenCalls Unrecorded = "a script may make calls that are not written out in it"

// ScriptCalls is why the earlier calls are not known once a script has run.
const ScriptCalls Unrecorded = "the calls inside a script are not among the earlier calls"

// TypedText is why text that is typed into a running program cannot be judged.
const TypedText Unrecorded = "it is not known what a running program does with the text that is typed into it"

// TypesText reports whether the call types text into a running program.
func (s *Scope) TypesText() bool { return codemode.TypesText(s.Call.Tool, s.Call.Args) }

// Inner returns a scope for each call that is written out in the call's script, as if the model had made it directly.
// It also reports whether the script may make others. Only a call of Codex's code mode has a script.
func (s *Scope) Inner() (inner []*Scope, hidden bool) {
	script, _ := codemode.Read(s.Call.Tool, s.Call.Args)
	for _, call := range script.Calls {
		if _, nested := codemode.Read(call.Tool, call.Args); nested {
			continue // the script is hidden, since exec is no known tool
		}
		scope, made := *s, *s.Call
		made.Tool, made.Args = call.Tool, call.Args
		scope.Call, scope.values, scope.files, scope.commandOnce = &made, nil, callFiles{}, nil
		def, _ := s.State.Tool(call.Tool)
		scope.Effect = def.Effect
		inner = append(inner, &scope)
	}
	return inner, script.Hidden
}

// innerFiles lists the files of all the calls in a script. It reports false if the call has no script.
func (s *Scope) innerFiles(list func(*Scope) ([]files.File, error)) (all []files.File, isScript bool, err error) {
	inner, hidden := s.Inner()
	for _, scope := range inner {
		found, err := list(scope)
		if err != nil {
			return nil, true, err
		}
		all = append(all, found...)
	}
	return all, hidden || len(inner) > 0, nil
}
