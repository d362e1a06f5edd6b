package judge

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/replay/expect"
)

// Unfinished is the status of a session that an expectation about finished sessions leaves out.
const Unfinished expect.Status = "unfinished"

// Verdict is what became of one expectation in a call, a turn or a session. The zero value says nothing.
type Verdict struct {
	expect.Result
	// Calls counts the calls that the expectation was tried on.
	Calls int
	// UnknownTools, in the verdict on a whole session, are those that the expectation names and the session lacks.
	UnknownTools []expect.UnknownTool
	// CutShort, likewise, is set if the recording lacks its end.
	CutShort bool
}

// Doubt is the verdict on something that could not be judged.
func Doubt(turn int, why string) Verdict {
	return Verdict{Result: expect.Result{Status: expect.NotJudged, Turn: turn, Why: why}}
}

// Held is the verdict where nothing has been found.
func Held() Verdict { return Verdict{Result: expect.Result{Status: expect.Held}} }

var gravity = []expect.Status{"", Unfinished, expect.Held, expect.NotJudged, expect.Broken}

// Merge adds a later verdict. A breach outweighs a doubt, which outweighs a pass. Of two alike, the first is kept.
func (v *Verdict) Merge(later Verdict) {
	calls, times := v.Calls+later.Calls, v.Times+later.Times
	if slices.Index(gravity, later.Status) > slices.Index(gravity, v.Status) {
		*v = later
	}
	v.Calls, v.Times = calls, times
}

// Record is what a session showed about one expectation. It keeps the turns apart, since some of them may turn out to be
// copies of another session's.
type Record struct {
	turns []turnRecord // in order
	whole Verdict      // of the session as a whole
}

// turnRecord is small, since a replay of transcripts keeps one for every turn until it has read them all.
type turnRecord struct {
	turn, calls int
	found       *Verdict // nil if the expectation held
}

func (r *Record) add(v Verdict) {
	if v.Calls == 0 && v.Status == expect.Held {
		return
	}
	if n := len(r.turns); n == 0 || r.turns[n-1].turn != v.Turn {
		r.turns = append(r.turns, turnRecord{turn: v.Turn})
	}
	last := &r.turns[len(r.turns)-1]
	last.calls, v.Calls = last.calls+v.Calls, 0
	if v.Status != expect.Held {
		last.found = cmp.Or(last.found, new(Verdict))
		last.found.Merge(v)
	}
}

// Verdict sums the record up, without the given turns, which are in order.
func (r *Record) Verdict(copiedTurns []int) (sum Verdict) {
	for _, t := range r.turns {
		if _, copied := slices.BinarySearch(copiedTurns, t.turn); copied {
			continue
		}
		if sum.Calls += t.calls; t.found != nil {
			sum.Merge(*t.found)
		}
	}
	sum.Merge(r.whole)
	sum.UnknownTools, sum.CutShort = r.whole.UnknownTools, r.whole.CutShort
	return sum
}
