package when

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/fold"
)

// What a trace lacks if it was made without content, or with a limit on its size.
const (
	NoContent   Unrecorded = "messages, arguments or results are not recorded in full"
	NoArguments Unrecorded = "a call's arguments are not recorded in full"
)

// LacksContent reports whether a session comes from a trace that lacks some of what was said.
func LacksContent(s *fold.State) bool {
	origin := s.Started().Origin
	return origin != nil && origin.MissingContent
}

// lackOfArguments says why the call's arguments are unknown, or returns nil. It takes arguments that are not JSON to be
// left out or cut short, in a session where some are.
func (s *Scope) lackOfArguments() error {
	switch {
	case s.ArgsUnknown != "":
		return s.ArgsUnknown
	case LacksContent(s.State) && !jsontext.Value(s.Call.Args).IsValid():
		return NoArguments
	}
	return nil
}

func (s *Scope) args() ref.Val {
	if err := s.lackOfArguments(); err != nil {
		return types.WrapErr(err)
	}
	return argsValue(s.Call.Args)
}

func (s *Scope) lastUserMessage() ref.Val {
	if LacksContent(s.State) {
		return types.WrapErr(NoContent)
	}
	return types.String(s.Message)
}

func (s *Scope) answer() ref.Val {
	if LacksContent(s.State) {
		return types.WrapErr(NoContent)
	}
	return types.String(s.Answer)
}
