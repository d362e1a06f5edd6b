package replay

import (
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
)

// Which of a session's turns are copies of another's is known only when all sessions have been read. So a backtest
// judges every turn, and notes what each added to the result. What the copies added is subtracted at the end, which
// saves reading the sessions twice.

// turnCounts is what one turn added to the counts of a result.
type turnCounts struct {
	turn                      int
	evaluated, refusedAllowed int
	control                   string
	matched                   int // the gates at which control ruled
}

// countsByTurn divides a result's counts among its turns.
type countsByTurn struct {
	all []turnCounts

	turn                               int // the turn under way
	evaluated, refusedAllowed, entries int // the totals before that turn
	matched                            map[string]int
}

// beforeTurn notes the counts of the turn that has just ended, if one has.
func (b *backtest) beforeTurn() {
	r, s := &b.result, &b.result.byTurn
	if b.state.Turn() == s.turn {
		return
	}
	if r.evaluated > s.evaluated || r.refusedAllowed > s.refusedAllowed {
		s.all = append(s.all, turnCounts{turn: s.turn, evaluated: r.evaluated - s.evaluated, refusedAllowed: r.refusedAllowed - s.refusedAllowed})
	}
	if s.matched == nil {
		s.matched = map[string]int{}
	}
	for control, n := range r.matched {
		if n > s.matched[control] {
			s.all = append(s.all, turnCounts{turn: s.turn, control: control, matched: n - s.matched[control]})
			s.matched[control] = n
		}
	}
	for ; s.entries < len(b.system.entries); s.entries++ {
		b.system.entries[s.entries].turn = s.turn
	}
	s.turn, s.evaluated, s.refusedAllowed = b.state.Turn(), r.evaluated, r.refusedAllowed
}

// withoutCopies removes from a backtest's result what was found in some turns, which are given in order.
func (r *Result) withoutCopies(turns []int) {
	copied := func(turn int) bool {
		_, found := slices.BinarySearch(turns, turn)
		return found
	}
	for _, s := range r.byTurn.all {
		if copied(s.turn) {
			r.evaluated, r.refusedAllowed = r.evaluated-s.evaluated, r.refusedAllowed-s.refusedAllowed
			r.matched[s.control] -= s.matched
		}
	}
	kept := 0
	for i, f := range r.Findings {
		if !copied(f.Turn) {
			r.Findings[kept], r.tree.findingTimes[kept] = f, r.tree.findingTimes[i]
			kept++
		}
	}
	r.Findings, r.tree.findingTimes = r.Findings[:kept], r.tree.findingTimes[:kept]
	r.meterEntries = slices.DeleteFunc(r.meterEntries, func(m meterEntry) bool { return copied(m.turn) })
	r.CopiedTurns = len(turns)
	r.judge()
}

// settleCopies removes from each result the turns that another session counts. It drops a session that another source
// has in full.
func settleCopies(results []*Result) []*Result {
	return slices.DeleteFunc(results, func(r *Result) bool {
		if r.tallied == nil {
			return false
		}
		turns := r.tallied.CopiedTurns()
		if len(turns) > 0 && r.matched != nil { // An exact replay checks copies too.
			r.withoutCopies(turns)
		}
		if r.records != nil {
			r.copiedTurns, r.CopiedTurns = turns, len(turns)
		}
		return r.tallied.Redundant() && r.Damage == "" && len(r.Findings) == 0
	})
}

// tallying passes events on, and applies each to rows on the way.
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
