package window

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Strike carries out an operator's request to remove something from the context, or returns nil if none is due. A reply
// is removed with its results, and a summary with its note, which is written again. A removed result leaves a marker,
// so that its call still has an answer.
func (c *Compactor) Strike(s *fold.State) eventlog.Decision {
	for _, strike := range s.Strikes() {
		p := c.planFor(s, s.ContextEstimate(), ControlOperator, strike.Why)
		for i, entry := range p.entries {
			if entry.Seq == strike.Event {
				span := eventlog.Span{From: i, To: i + 1}
				if span.To < len(p.entries) && (p.entries[span.To].Kind == fold.KindResults || p.entries[span.To].Seq == entry.Seq) {
					span.To++
				}
				return p.cut(eventlog.MethodStrike, []eventlog.Span{span}, "", nil)
			}
			if n := slices.IndexFunc(entry.Parts, func(part fold.Part) bool { return part.Source == strike.Event }); n >= 0 {
				clip := eventlog.Clip{Source: strike.Event, Omitted: eventlog.Span{To: entry.Parts[n].Size}, Content: eventlog.Text("[An operator removed this result.]")}
				return &eventlog.Clipped{Control: ControlOperator, Why: strike.Why, Clips: []eventlog.Clip{clip}}
			}
		}
	}
	return nil
}
