package tally

import (
	"cmp"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/pricing"
	"github.com/agentlog/agentlog/projector"
)

// part is some usage with one time and one model: a row, one of its passes, or a session that has only a summary.
type part struct {
	at    eventlog.Time
	model string
	turns int
	calls map[string]int
	spend projector.Spend
	// listed is set if the cost comes from the built-in prices, and unknown if tokens were used that have no cost.
	listed, unknown bool
}

// parts yields the usage that counts towards this session. A part's calls are valid until the next part.
func (s *Session) parts() iter.Seq[part] {
	return func(yield func(part) bool) {
		sum := &s.Summary
		if s.SummaryOnly {
			if sum.Turns > 0 || sum.Spend != (projector.Spend{}) {
				yield(part{
					at: sum.Started, model: cmp.Or(s.model, sum.Model), turns: sum.Turns, calls: sum.Calls, spend: sum.Spend,
					unknown: sum.Spend.Unpriced > sum.Spend.Unmetered,
				})
			}
			return
		}
		calls, dropped := map[string]int{}, sum.Spend.Interrupted
		for i := range s.Rows {
			row := &s.Rows[i]
			if row.Interrupted && row.From == "" {
				dropped--
			}
			if !row.Copy && !s.yieldRow(row, calls, yield) {
				return
			}
		}
		if dropped > 0 && !s.Repeat { // A call that a crash or a stop cut off has no event of its own, and so no row.
			yield(part{at: sum.Updated, model: sum.Model, spend: projector.Spend{Interrupted: dropped}})
		}
	}
}

// yieldRow gives the turn and its calls to the reply's own model, and the tokens of each pass to the model that ran it.
func (s *Session) yieldRow(row *Row, calls map[string]int, yield func(part) bool) bool {
	clear(calls)
	for _, tool := range row.Tools {
		calls[tool]++
	}
	own := part{at: row.At, model: row.Model, turns: min(row.Turn, 1), calls: calls}
	if s.Summary.Program {
		return yield(own)
	}
	own.spend = row.spend()
	if row.Usage == nil {
		return yield(own)
	}
	own.spend.Usage, own.spend.Unpriced = nil, 0
	unpriced := 1 // The reply counts once as having no cost, however many of its passes lack one.
	for use := range (&eventlog.ModelReplied{Model: row.Model, Usage: row.Usage, Passes: row.Passes}).Uses {
		pass := part{at: row.At, model: use.Model, spend: projector.Spend{Usage: &use.Usage}}
		if row.Cost == nil {
			pass.spend.Cost = listPrice(use, row.Remainder)
			pass.listed, pass.unknown = pass.spend.Cost != nil, pass.spend.Cost == nil
		}
		if pass.unknown {
			pass.spend.Unpriced, unpriced = unpriced, 0
		}
		if !yield(pass) {
			return false
		}
	}
	return yield(own)
}

// listPrice returns the cost of a model's usage at the built-in prices, or nil if the model has none. A remainder may
// be the sum of many prompts, so it is never priced as one long prompt.
func listPrice(use eventlog.ModelUsage, remainder bool) *eventlog.Money {
	listing, prompt := pricing.LookUp(use.Model), use.Input
	if listing == nil {
		return nil
	}
	if remainder {
		prompt = 0
	}
	return new(pricing.RatesOf(listing, prompt).Cost(use.Usage))
}
