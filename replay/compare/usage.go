package compare

import (
	"cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// Usage is how the use of turns, calls, tokens and money has changed. A measure is nil if no pair has recorded it in
// full on both sides.
type Usage struct {
	Turns        *Measure `json:"turns"`
	ToolCalls    *Measure `json:"tool_calls"`
	InputTokens  *Measure `json:"input_tokens"`
	OutputTokens *Measure `json:"output_tokens"`
	CostUSD      *Measure `json:"cost_usd"`
}

// Measure is the mean use of a session in each set. Every task has the same weight.
type Measure struct {
	// Pairs counts the pairs in which every session has recorded the measure.
	Pairs  int     `json:"pairs"`
	A      float64 `json:"a"`
	B      float64 `json:"b"`
	Change float64 `json:"change"`
	// Rose and Fell count pairs, and PValue is that of an exact two-sided sign test on them.
	Rose   int     `json:"rose"`
	Fell   int     `json:"fell"`
	PValue float64 `json:"p_value"`
}

// amountFunc reads one measure of a session. It gives whole numbers, so that equal means compare equal. An amount that
// is only a lower bound counts as not known.
type amountFunc func(*projector.Summary) (amount int64, known bool)

func usageOf(pairs []Pair) Usage {
	tokens := func(s *projector.Summary) (eventlog.Usage, bool) {
		return *cmp.Or(s.Spend.Usage, &eventlog.Usage{}), s.Spend.Usage != nil && s.Spend.Unmetered+s.Spend.Interrupted == 0
	}
	return Usage{
		Turns:     measure(pairs, 1, func(s *projector.Summary) (int64, bool) { return int64(s.Turns), true }),
		ToolCalls: measure(pairs, 1, func(s *projector.Summary) (int64, bool) { return int64(s.ToolCalls()), true }),
		InputTokens: measure(pairs, 1, func(s *projector.Summary) (int64, bool) {
			usage, known := tokens(s)
			return usage.Input, known
		}),
		OutputTokens: measure(pairs, 1, func(s *projector.Summary) (int64, bool) {
			usage, known := tokens(s)
			return usage.Output, known
		}),
		CostUSD: measure(pairs, float64(eventlog.USD(1)), func(s *projector.Summary) (int64, bool) {
			if s.Spend.Cost == nil {
				return 0, false
			}
			return int64(*s.Spend.Cost), s.Spend.Unpriced+s.Spend.Interrupted == 0
		}),
	}
}

func measure(pairs []Pair, unit float64, read amountFunc) *Measure {
	var (
		m     Measure
		signs []int
	)
	for i := range pairs {
		a, knownA := pairs[i].A.mean(read)
		b, knownB := pairs[i].B.mean(read)
		if !knownA || !knownB {
			continue
		}
		sign := cmp.Compare(b, a)
		m.A, m.B, m.Rose, m.Fell, signs = m.A+a, m.B+b, m.Rose+max(sign, 0), m.Fell+max(-sign, 0), append(signs, sign)
	}
	if m.Pairs = len(signs); m.Pairs == 0 {
		return nil
	}
	m.A, m.B = m.A/float64(m.Pairs)/unit, m.B/float64(m.Pairs)/unit
	m.Change, m.PValue = m.B-m.A, signFlip(signs)
	return &m
}

func (t *Trials) mean(read amountFunc) (mean float64, known bool) {
	var sum int64
	for _, s := range t.sessions {
		amount, known := read(s)
		if !known {
			return 0, false
		}
		sum += amount
	}
	return float64(sum) / float64(len(t.sessions)), true
}
