package when

import (
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/agentlog/agentlog/internal/fold"
)

// The index groups a session's earlier calls by the value that each clause of a condition has for them. Its answers
// depend only on those calls, and no condition is charged for filling it. So an index that was kept and one that is
// rebuilt after a restart give the same result, at the same cost.
const (
	// maxEntriesPerCall bounds the index. Past it, as after very many amendments, the index begins again.
	maxEntriesPerCall, spareEntries = 64, 4096
	// These bound the work of one clause on one call. A call that needs more is left for the condition itself to
	// evaluate.
	maxCostPerCall   = 200_000
	maxMemoryPerCall = 8 << 20
)

// callIndex is kept with a session's state, but is no part of its snapshot.
type callIndex struct {
	all     *callSet
	entries int
}

// indexOf returns the index of a state, with all the calls that have run.
func indexOf(state *fold.State) *callIndex {
	index := fold.RanIndex[callIndex](state)
	ran, _ := state.Ran()
	if index.all == nil || index.entries > spareEntries+maxEntriesPerCall*len(ran) {
		*index = callIndex{all: new(callSet)}
	}
	for place := len(index.all.calls); place < len(ran); place++ {
		index.all.add(ran[place], place)
	}
	return index
}

// callSet is some of the earlier calls, in order. It only ever grows at its end.
type callSet struct {
	calls  []*fold.Call
	places []int // of those calls among all
	splits map[clauseID]*split
}

func (s *callSet) add(call *fold.Call, place int) {
	s.calls, s.places = append(s.calls, call), append(s.places, place)
}

// ends is the first and the last call of the set.
func (s *callSet) ends() *callSet {
	last := len(s.calls) - 1
	if last < 2 {
		return s
	}
	return &callSet{calls: []*fold.Call{s.calls[0], s.calls[last]}, places: []int{s.places[0], s.places[last]}}
}

// split is a set of calls, sorted by one clause.
type split struct {
	sorted    int              // how many of the set's calls
	passed    callSet          // for a clause on the call alone
	byKey     map[key]*callSet // for a comparison
	failed    callSet          // the clause gives an error
	tooCostly callSet
}

// split sorts the calls that have joined a set since it was last asked for.
func (index *callIndex) split(set *callSet, c *clause) *split {
	if set.splits == nil {
		set.splits = map[clauseID]*split{}
	}
	s := set.splits[c.id]
	if s == nil {
		s = new(split)
		set.splits[c.id] = s
		index.entries++
	}
	var keys keyWriter
	for ; s.sorted < len(set.calls); s.sorted++ {
		call := set.calls[s.sorted]
		if to := s.setFor(c, evalOnCall(c, call), &keys); to != nil {
			to.add(call, set.places[s.sorted])
			index.entries++
		}
	}
	return s
}

// setFor says where a call belongs, given the value of the clause's side of it. It is nil if the clause rules the call out.
func (s *split) setFor(c *clause, value ref.Val, keys *keyWriter) *callSet {
	switch {
	case value == nil:
		return &s.tooCostly
	case types.IsError(value):
		return &s.failed
	case c.kind != aboutCall:
		k := keys.keyOf(value)
		if s.byKey == nil {
			s.byKey = map[key]*callSet{}
		}
		if s.byKey[k] == nil {
			s.byKey[k] = new(callSet)
		}
		return s.byKey[k]
	case value == c.want:
		return &s.passed
	case value == !c.want:
		return nil
	}
	return &s.failed // it is no truth value
}

// evalOnCall evaluates the side of a clause that reads the call, within limits of its own. It returns nil past them.
func evalOnCall(c *clause, call *fold.Call) ref.Val {
	costs, err := cost.NewTracker(nil, cost.TrackerLimit(maxCostPerCall))
	if err != nil {
		return nil
	}
	frame, err := interpreter.NewExecutionFrame(map[string]any{
		c.variable: callAdapter{}.NativeToValue(call), memoryName: &memory{limit: maxMemoryPerCall},
	})
	if err != nil {
		return nil
	}
	defer frame.Close()
	frame.SetCostTracker(costs)
	return evalWithinLimits(c.callSide, frame)
}

// evalWithinLimits returns nil if the limit on cost or memory ends the evaluation.
func evalWithinLimits(node interpreter.InterpretableV2, frame *interpreter.ExecutionFrame) ref.Val {
	defer func() {
		switch cause := recover(); cause.(type) {
		case nil, interpreter.EvalCancelledError, cost.LimitExceededError:
		default:
			panic(cause)
		}
	}()
	return node.Exec(frame)
}
