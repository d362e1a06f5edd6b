package transcript

import (
	"errors"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript/internal/jsonscan"
)

// ErrCannotSkim means that a file must be read again without [Options.Skim], because its id derives from all its text.
var ErrCannotSkim = errors.New("the file cannot be skimmed")

// skimmer says which texts a skim needs. A nil one needs them all.
type skimmer struct {
	// needsResult reports whether a reader looks at the text of a call's result, even if the call did not fail.
	needsResult func(providerID string) bool
}

func (s *skimmer) keepsResult(result *eventlog.ToolResult) bool {
	return s == nil || result.Outcome != eventlog.OutcomeOK || s.needsResult(result.Call)
}

// text is empty in a skim.
func (s *skimmer) text(v jsonscan.Value) (text scalar) {
	if s == nil {
		_ = text.UnmarshalScanned(v) // Any value will do for a scalar.
	}
	return text
}

func (s *skimmer) arguments(p *part) string {
	if s != nil {
		return "{}"
	}
	return argumentsOf(p.Input.Raw(), p.Arguments.Raw(), p.Args.Raw())
}
