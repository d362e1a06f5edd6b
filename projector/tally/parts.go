package tally

import (
	"cmp"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// part is some use that has one time and one model: a row, or all of a whole session.
type part struct {
	at    eventlog.Time
	model string
	turns int
	calls map[string]int
	spend projector.Spend
}

// parts yields what the session counts. A part's calls are valid until the next part.
func (s *Session) parts() iter.Seq[part] {
	return func(yield func(part) bool) {
		sum := &s.Summary
		if s.Whole {
			if sum.Turns > 0 || sum.Spend != (projector.Spend{}) {
				yield(part{sum.Started, cmp.Or(s.model, sum.Model), sum.Turns, sum.Calls, sum.Spend})
			}
			return
		}
		calls, dropped := map[string]int{}, sum.Spend.Interrupted
		for i := range s.Rows {
			row := &s.Rows[i]
			if row.Interrupted && row.From == "" {
				dropped--
			}
			if !row.Copy && !yield(s.partOf(row, calls)) {
				return
			}
		}
		if dropped > 0 && !s.Repeat { // A call that a crash or a stop cut off has no event of its own, and so no row.
			yield(part{at: sum.Updated, model: sum.Model, spend: projector.Spend{Interrupted: dropped}})
		}
	}
}

func (s *Session) partOf(row *Row, calls map[string]int) part {
	clear(calls)
	for _, tool := range row.Tools {
		calls[tool]++
	}
	p := part{at: row.At, model: row.Model, turns: min(row.Turn, 1), calls: calls}
	if !s.Summary.Program {
		p.spend = row.spend()
	}
	return p
}
