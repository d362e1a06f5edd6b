package replay

import (
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector/tally"
)

// Which of a session's turns are copies shows only when all the sessions have been read. So a backtest judges every turn,
// and notes what each added to its result. The copies' shares are taken out at the end, which spares a second reading.

// share is what one turn added to the counts of a result.
type share struct {
	turn                      int
	evaluated, refusedAllowed int
	control                   string
	matched                   int // by control
}

// shares divides a result's counts among its turns.
type shares struct {
	all []share

	turn                               int // under way
	evaluated, refusedAllowed, moments int // before it
	matched                            map[string]int
}

// beforeTurn notes the share of the turn that has ended, if one has.
func (b *backtest) beforeTurn() {
	r, s := &b.result, &b.result.shares
	if b.state.Turn() == s.turn {
		return
	}
	if r.evaluated > s.evaluated || r.refusedAllowed > s.refusedAllowed {
		s.all = append(s.all, share{turn: s.turn, evaluated: r.evaluated - s.evaluated, refusedAllowed: r.refusedAllowed - s.refusedAllowed})
	}
	if s.matched == nil {
		s.matched = map[string]int{}
	}
	for control, n := range r.matched {
		if n > s.matched[control] {
			s.all = append(s.all, share{turn: s.turn, control: control, matched: n - s.matched[control]})
			s.matched[control] = n
		}
	}
	for ; s.moments < len(b.timeline.moments); s.moments++ {
		b.timeline.moments[s.moments].turn = s.turn
	}
	s.turn, s.evaluated, s.refusedAllowed = b.state.Turn(), r.evaluated, r.refusedAllowed
}

// withoutCopies takes out of a backtest's result what it found in some turns, given in order.
func (r *Result) withoutCopies(turns []int) {
	copied := func(turn int) bool {
		_, found := slices.BinarySearch(turns, turn)
		return found
	}
	for _, s := range r.shares.all {
		if copied(s.turn) {
			r.evaluated, r.refusedAllowed = r.evaluated-s.evaluated, r.refusedAllowed-s.refusedAllowed
			r.matched[s.control] -= s.matched
		}
	}
	kept := 0
	for i, f := range r.Findings {
		if !copied(f.Turn) {
			r.Findings[kept], r.kinship.found[kept] = f, r.kinship.found[i]
			kept++
		}
	}
	r.Findings, r.kinship.found = r.Findings[:kept], r.kinship.found[:kept]
	r.moments = slices.DeleteFunc(r.moments, func(m moment) bool { return copied(m.turn) })
	r.CopiedTurns = len(turns)
	r.judge()
}

// settleCopies leaves each reply to the session that counts it, and drops a session that another source has in full.
func settleCopies(results []*Result) []*Result {
	return slices.DeleteFunc(results, func(r *Result) bool {
		if r.tallied == nil {
			return false
		}
		if turns := r.tallied.CopiedTurns(); len(turns) > 0 && r.matched != nil { // An exact replay checks copies too.
			r.withoutCopies(turns)
		}
		return r.tallied.Redundant() && r.Damage == "" && len(r.Findings) == 0
	})
}

// tallying passes events on, and gives them to a fold of rows on the way.
func tallying(events iter.Seq2[eventlog.Event, error], rows *tally.Fold) iter.Seq2[eventlog.Event, error] {
	return func(yield func(eventlog.Event, error) bool) {
		for e, err := range events {
			if err == nil {
				rows.Apply(e)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
