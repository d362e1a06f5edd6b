package chatmsg

import (
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/jsonscan"
	"github.com/agentlog/agentlog/internal/loose"
)

// Skimmer makes a reader leave out the long texts that summaries do not need. A nil Skimmer keeps them all.
type Skimmer struct {
	// NeedsResult reports whether a reader looks at the text of a call's result, even if the call did not fail.
	NeedsResult func(providerID string) bool
}

func (s *Skimmer) keepsResult(result *eventlog.ToolResult) bool {
	return s == nil || result.Outcome != eventlog.OutcomeOK || s.NeedsResult(result.Call)
}

// text returns the text of a value, or "" while skimming.
func (s *Skimmer) text(v jsonscan.Value) (text loose.Scalar) {
	if s == nil {
		_ = text.UnmarshalScanned(v) // Any value will do for a scalar.
	}
	return text
}

func (s *Skimmer) arguments(p *Part) string {
	if s != nil {
		return "{}"
	}
	return ArgumentsOf(p.Input.Raw(), p.Arguments.Raw(), p.Args.Raw())
}
