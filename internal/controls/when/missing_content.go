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

// lacksArguments takes arguments that are not JSON to be left out or cut short, in a session where some are.
func (s *Scope) lacksArguments() bool {
	return LacksContent(s.State) && !jsontext.Value(s.Call.Args).IsValid()
}

func (s *Scope) args() ref.Val {
	if s.lacksArguments() {
		return types.WrapErr(NoArguments)
	}
	return argsValue(s.Call.Args)
}

func (s *Scope) lastUserMessage() ref.Val {
	if LacksContent(s.State) {
		return types.WrapErr(NoContent)
	}
	return types.String(s.Message)
}
