package transcript

import (
	"cmp"
	"fmt"
	"slices"
)

// withoutTwins leaves one operation for each request and each run of a tool, though a framework, a library and an SDK
// may each have made a span of it. The operations keep their order.
func withoutTwins(operations []*operation) []*operation {
	// standIn has the operations that are dropped. Those within one of them are then within its stand-in.
	standIn := map[*operation]*operation{}
	mergeNested(operations, standIn)
	mergeOverlapping(operations, standIn)
	return slices.DeleteFunc(operations, func(o *operation) bool {
		o.within = cmp.Or(standIn[o.within], o.within)
		return standIn[o] != nil || o.kind == otherSpan
	})
}

// maxCompared bounds how many spans with one mark are tried as a span's twin.
const maxCompared = 64

// mergeNested looks at the spans of one kind that are right inside one another. The outer one is the same request if it
// holds a single reply, perhaps after failed attempts. If it holds more, it only repeats their total.
func mergeNested(operations []*operation, standIn map[*operation]*operation) {
	replies := map[*operation]int{}
	for _, o := range slices.Backward(operations) {
		if o.kind == modelSpan && o.within != nil && o.within.kind == modelSpan && !o.exchanged.failed {
			replies[o.within] += max(replies[o], 1)
		}
	}
	for _, o := range operations {
		if replies[o] > 1 {
			o.kind = otherSpan
		}
		outer := cmp.Or(standIn[o.within], o.within)
		if outer != nil && outer.kind == otherSpan {
			outer = outer.within
		}
		switch o.within = outer; {
		case outer == nil || outer.kind != o.kind:
		case o.kind == modelSpan && o.exchanged.failed:
			standIn[o] = outer
		case o.kind == modelSpan, o.kind == toolSpan && o.ran.isLike(outer.ran):
			outer.absorb(o)
			standIn[o] = outer
		}
	}
}

// mergeOverlapping finds twins that know nothing of each other, and are often in different traces. They come from
// different instrumentation, run at the same time, and agree on something that they both recorded.
func mergeOverlapping(operations []*operation, standIn map[*operation]*operation) {
	type pair struct {
		outer *operation
		scope string
	}
	merged, marked := map[pair]bool{}, map[string][]*operation{}
	for _, o := range slices.SortedFunc(slices.Values(operations), operationsInTime) {
		if standIn[o] != nil {
			continue
		}
		isTwin := func(outer *operation) bool {
			return outer.Scope != o.Scope && !merged[pair{outer, o.Scope}] && o.Start < outer.End && !outer.contradicts(o)
		}
		marks := o.marks()
		var twin *operation
		for _, mark := range marks {
			for _, outer := range marked[mark][max(len(marked[mark])-maxCompared, 0):] {
				if twin == nil && isTwin(outer) {
					twin = outer
				}
			}
		}
		if twin != nil {
			twin.absorb(o)
			standIn[o], merged[pair{twin, o.Scope}] = twin, true
			continue
		}
		for _, mark := range marks {
			marked[mark] = append(marked[mark], o)
		}
	}
}

// marks are what twins may agree on, with the surest first.
func (o *operation) marks() (marks []string) {
	switch x := o.exchanged; o.kind {
	case toolSpan:
		return []string{"tool " + o.ran.call.Tool}
	case modelSpan:
		if x.responseID != "" {
			marks = append(marks, "id "+x.responseID)
		}
		if x.output != nil && len(x.output.blocks) > 0 {
			marks = append(marks, fmt.Sprintf("reply %x", x.output.digest()))
		}
		if x.usage != nil {
			marks = append(marks, fmt.Sprint("usage ", x.usage.Input, x.usage.Output))
		}
	}
	return marks
}

func (o *operation) contradicts(other *operation) bool {
	if o.conversationID != other.conversationID && o.conversationID != "" && other.conversationID != "" && o.Trace != other.Trace {
		return true
	}
	if o.kind == toolSpan {
		sameID := o.ran.call.ProviderID != "" && o.ran.call.ProviderID == other.ran.call.ProviderID
		return !o.ran.isLike(other.ran) || !sameID && o.Trace != other.Trace
	}
	a, b := o.exchanged, other.exchanged
	return a.usage != nil && b.usage != nil && a.usage.Output != b.usage.Output ||
		a.responseID != b.responseID && a.responseID != "" && b.responseID != ""
}

// isLike reports whether two runs may be one: they are of one tool, and differ in nothing that both recorded.
func (r *toolRun) isLike(other *toolRun) bool {
	a, b := r.call, other.call
	if a.ProviderID != "" && b.ProviderID != "" {
		return a.Tool == b.Tool && a.ProviderID == b.ProviderID
	}
	return a.Tool == b.Tool && (a.Args == "" || b.Args == "" || sameArguments(a.Args, b.Args))
}

// absorb takes from a twin what this operation lacks.
func (o *operation) absorb(twin *operation) {
	o.conversationID = cmp.Or(o.conversationID, twin.conversationID)
	if r, t := o.ran, twin.ran; o.kind == toolSpan {
		r.call.ProviderID, r.call.Args = cmp.Or(r.call.ProviderID, t.call.ProviderID), cmp.Or(r.call.Args, t.call.Args)
		r.outcome, r.result = cmp.Or(r.outcome, t.outcome), firstFilled(r.result, t.result)
		return
	}
	x, t := o.exchanged, twin.exchanged
	x.identity = append(x.identity, t.identity...)
	if !x.hasReply() && t.output != nil {
		x.output = t.output
		x.input = firstFilled(t.input, x.input)
	}
	x.input, x.instructions, x.tools = firstFilled(x.input, t.input), firstFilled(x.instructions, t.instructions), firstFilled(x.tools, t.tools)
	x.responseID, x.model, x.finish = cmp.Or(x.responseID, t.responseID), cmp.Or(x.model, t.model), cmp.Or(x.finish, t.finish)
	x.cost, x.failed = cmp.Or(x.cost, t.cost), x.failed && t.failed
	// Instrumentation that does not know of the cache, or of streams, counts too little.
	if a, b := x.usage, t.usage; a == nil || b != nil && b.Total()+b.CacheRead+b.CacheWrite > a.Total()+a.CacheRead+a.CacheWrite {
		x.usage = b
	}
}
