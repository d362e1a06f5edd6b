package traces

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/internal/sorting"
)

// withoutDuplicates leaves one operation for each request and each run of a tool, although a framework, a library and
// an SDK may each have made a span of it. The operations keep their order.
func withoutDuplicates(operations []*operation) []*operation {
	// replacedBy maps each operation that is dropped to the one that is kept, which takes over its children.
	replacedBy := map[*operation]*operation{}
	mergeNested(operations, replacedBy)
	mergeOverlapping(operations, replacedBy)
	return slices.DeleteFunc(operations, func(o *operation) bool {
		o.parent = cmp.Or(replacedBy[o.parent], o.parent)
		return replacedBy[o] != nil || o.kind == otherSpan
	})
}

// maxCompared bounds how many spans with the same key are tried as a span's duplicate.
const maxCompared = 64

// mergeNested merges spans of one kind that are directly inside one another. The outer span is the same request if it
// holds a single reply, perhaps after failed attempts. If it holds more, it only repeats their total.
func mergeNested(operations []*operation, replacedBy map[*operation]*operation) {
	replies := map[*operation]int{}
	for _, o := range slices.Backward(operations) {
		if o.kind == modelSpan && o.parent != nil && o.parent.kind == modelSpan && !o.exchange.failed {
			replies[o.parent] += max(replies[o], 1)
		}
	}
	for _, o := range operations {
		if replies[o] > 1 {
			o.kind = otherSpan
		}
		outer := cmp.Or(replacedBy[o.parent], o.parent)
		if outer != nil && outer.kind == otherSpan {
			outer = outer.parent
		}
		switch o.parent = outer; {
		case outer == nil || outer.kind != o.kind:
		case o.kind == modelSpan && o.exchange.failed:
			replacedBy[o] = outer
		case o.kind == modelSpan, o.kind == toolSpan && o.run.isLike(outer.run):
			outer.absorb(o)
			replacedBy[o] = outer
		}
	}
}

// mergeOverlapping merges duplicates that do not refer to each other, and are often in different traces. They come from
// different instrumentation, overlap in time, and agree on something that both recorded.
func mergeOverlapping(operations []*operation, replacedBy map[*operation]*operation) {
	type pair struct {
		outer *operation
		scope string
	}
	merged, byKey := map[pair]bool{}, map[string][]*operation{}
	for _, o := range sorting.Collect(slices.Values(operations), compareOperations) {
		if replacedBy[o] != nil {
			continue
		}
		isDuplicate := func(outer *operation) bool {
			return outer.Scope != o.Scope && !merged[pair{outer, o.Scope}] && o.Start < outer.End && !outer.contradicts(o)
		}
		keys := o.matchKeys()
		var duplicate *operation
		for _, key := range keys {
			for _, outer := range byKey[key][max(len(byKey[key])-maxCompared, 0):] {
				if duplicate == nil && isDuplicate(outer) {
					duplicate = outer
				}
			}
		}
		if duplicate != nil {
			duplicate.absorb(o)
			replacedBy[o], merged[pair{duplicate, o.Scope}] = duplicate, true
			continue
		}
		for _, key := range keys {
			byKey[key] = append(byKey[key], o)
		}
	}
}

// matchKeys returns the values that duplicates may agree on, with the most reliable first.
func (o *operation) matchKeys() (keys []string) {
	switch x := o.exchange; o.kind {
	case toolSpan:
		return []string{"tool " + o.run.call.Tool}
	case modelSpan:
		if x.responseID != "" {
			keys = append(keys, "id "+x.responseID)
		}
		if x.output != nil && len(x.output.Blocks) > 0 {
			keys = append(keys, fmt.Sprintf("reply %x", x.output.digest()))
		}
		if x.usage != nil {
			keys = append(keys, fmt.Sprint("usage ", x.usage.Input, x.usage.Output))
		}
	}
	return keys
}

func (o *operation) contradicts(other *operation) bool {
	if o.conversationID != other.conversationID && o.conversationID != "" && other.conversationID != "" && o.Trace != other.Trace {
		return true
	}
	if o.kind == toolSpan {
		sameID := o.run.call.ProviderID != "" && o.run.call.ProviderID == other.run.call.ProviderID
		return !o.run.isLike(other.run) || !sameID && o.Trace != other.Trace
	}
	a, b := o.exchange, other.exchange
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

// absorb fills in what this operation lacks from a duplicate.
func (o *operation) absorb(duplicate *operation) {
	o.conversationID = cmp.Or(o.conversationID, duplicate.conversationID)
	if r, t := o.run, duplicate.run; o.kind == toolSpan {
		r.call.ProviderID, r.call.Args = cmp.Or(r.call.ProviderID, t.call.ProviderID), cmp.Or(r.call.Args, t.call.Args)
		r.outcome, r.result = cmp.Or(r.outcome, t.outcome), firstNonEmpty(r.result, t.result)
		return
	}
	x, t := o.exchange, duplicate.exchange
	x.identity = append(x.identity, t.identity...)
	if !x.hasReply() && t.output != nil {
		x.output = t.output
		x.input = firstNonEmpty(t.input, x.input)
	}
	x.input, x.instructions, x.tools = firstNonEmpty(x.input, t.input), firstNonEmpty(x.instructions, t.instructions), firstNonEmpty(x.tools, t.tools)
	x.responseID, x.model, x.finish = cmp.Or(x.responseID, t.responseID), cmp.Or(x.model, t.model), cmp.Or(x.finish, t.finish)
	x.cost, x.failed = cmp.Or(x.cost, t.cost), x.failed && t.failed
	// Instrumentation that does not know of the cache, or of streams, counts too little.
	if a, b := x.usage, t.usage; a == nil || b != nil && b.Total()+b.CacheRead+b.CacheWrite > a.Total()+a.CacheRead+a.CacheWrite {
		x.usage = b
	}
}
