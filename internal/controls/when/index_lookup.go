package when

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// maxGroups bounds the sets of calls that one lookup follows through the index.
const maxGroups = 256

// lookup stands for a macro over calls. It asks the index for the calls that can affect the result, and has the macro,
// as it was written, go through only those. So the result, or the error, is that of going through them all.
type lookup struct {
	id      int64
	macro   macroKind
	source  *lookup // the filter that this macro is chained to, or nil if it is on calls itself
	clauses []*clause
	// partial is set if the macro's test has more to it than those clauses.
	partial bool
	loop    interpreter.InterpretableV2 // the macro, over candidatesName
}

// selection is a list of calls: those of a set in the index, and then the rest.
// Without a set, rest is the whole value, which may also be an error or the result of any other macro.
type selection struct {
	index *callIndex
	set   *callSet
	rest  ref.Val
}

// group is a set of calls that the clauses so far have not ruled out, and have treated alike.
type group struct {
	*callSet
	fails  bool // one of the clauses gives an error
	unsure bool // only the macro's own test can tell
}

func (l *lookup) ID() int64 { return l.id }

func (l *lookup) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, l.Exec)
}

func (l *lookup) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	result := l.run(frame)
	if result.set == nil {
		return result.rest
	}
	return callList(result.set.calls).Add(result.rest)
}

func (l *lookup) input(frame *interpreter.ExecutionFrame) selection {
	if l.source != nil {
		return l.source.run(frame)
	}
	return scopeOf(frame).indexedCalls()
}

// run evaluates the macro. A filter that comes down to one set of the index returns it without going through it.
func (l *lookup) run(frame *interpreter.ExecutionFrame) (result selection) {
	input := l.input(frame)
	rest, isList := input.rest.(traits.Lister)
	if !isList {
		return input
	}
	groups := l.narrow(frame, input.index, input.set)
	if l.macro == macroFilter && len(groups) == 1 && !groups[0].fails && !groups[0].unsure {
		result, groups = selection{index: input.index, set: groups[0].callSet}, nil
	}
	inner := frame.Push(withCandidates{frame, newCandidates(l.shorten(groups), rest)})
	defer inner.Pop()
	if result.rest = l.loop.Exec(inner); types.IsError(result.rest) {
		return selection{rest: result.rest}
	}
	return result
}

// narrow leaves out the calls that a clause rules out. An error in another clause cannot bring such a call back, since
// CEL's && and || pass over errors once one operand decides.
func (l *lookup) narrow(frame *interpreter.ExecutionFrame, index *callIndex, set *callSet) []group {
	groups := []group{{callSet: set, unsure: l.partial}}
	for _, c := range l.clauses {
		if groups = withoutEmpty(groups); len(groups) == 0 {
			break
		}
		chargeCost(frame, len(groups))
		p := c.probe(frame)
		switch {
		case p.excludes:
			return nil
		case p.unknown || len(groups)*(len(p.keys)+3) > maxGroups:
			groups = marked(groups, false, true)
		case p.fails || c.kind == aboutScope:
			groups = marked(groups, p.fails, false)
		default:
			groups = index.follow(groups, c, p)
		}
	}
	return withoutEmpty(groups)
}

func withoutEmpty(groups []group) []group {
	return slices.DeleteFunc(groups, func(g group) bool { return g.callSet == nil || len(g.calls) == 0 })
}

func marked(groups []group, fails, unsure bool) []group {
	for i, g := range groups {
		groups[i] = g.with(g.callSet, fails, unsure)
	}
	return groups
}

// with returns a part of the group, after one more clause has been applied to it.
func (g group) with(part *callSet, fails, unsure bool) group {
	return group{part, g.fails || fails, g.unsure || unsure}
}

// shorten keeps only the ends of each group whose calls in between make no difference. A macro reports either its first
// error or its last, and exists_one needs to see two matches. Only a list that is really made needs every match.
func (l *lookup) shorten(groups []group) []*callSet {
	fails := slices.ContainsFunc(groups, func(g group) bool { return g.fails && !g.unsure })
	sets := make([]*callSet, len(groups))
	for i, g := range groups {
		if sets[i] = g.callSet; !g.unsure && (fails || l.macro == macroQuantifier) {
			sets[i] = g.ends()
		}
	}
	return sets
}

// follow takes each group one step further into the index.
func (index *callIndex) follow(groups []group, c *clause, p probe) (next []group) {
	for _, g := range groups {
		s := index.split(g.callSet, c)
		next = append(next, g.with(&s.passed, false, false), g.with(&s.failed, true, false), g.with(&s.tooCostly, false, true))
		for _, k := range p.keys {
			next = append(next, g.with(s.byKey[k], false, p.loose))
		}
	}
	return next
}

// chargeCost counts a lookup's own work, so that the limit on cost still bounds one that is inside another macro.
func chargeCost(frame *interpreter.ExecutionFrame, units int) {
	for range units {
		frame.CostTracker().Qualify(0) // which costs one unit
	}
}
