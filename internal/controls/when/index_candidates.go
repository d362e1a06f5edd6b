package when

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// candidatesName is what a lookup's macro goes through. No expression can spell it.
const candidatesName = "@candidates"

// candidates yields the calls of some sets in the order in which they ran, and then those of a list. It copies nothing,
// so a macro that stops at its first match pays for no others. It serves one macro once.
type candidates struct {
	ref.Val // any list, since a macro goes by the type
	sets    []*callSet
	taken   []int // from each set
	rest    traits.Iterator
}

func newCandidates(sets []*callSet, rest traits.Lister) *candidates {
	return &candidates{Val: rest, sets: sets, taken: make([]int, len(sets)), rest: rest.Iterator()}
}

// earliest is the set that has the next call, or -1.
func (c *candidates) earliest() int {
	first := -1
	for i, set := range c.sets {
		if c.taken[i] < len(set.places) && (first < 0 || set.places[c.taken[i]] < c.sets[first].places[c.taken[first]]) {
			first = i
		}
	}
	return first
}

func (c *candidates) Iterator() traits.Iterator { return c }

func (c *candidates) HasNext() ref.Val {
	if c.earliest() >= 0 {
		return types.True
	}
	return c.rest.HasNext()
}

func (c *candidates) Next() ref.Val {
	i := c.earliest()
	if i < 0 {
		return c.rest.Next()
	}
	c.taken[i]++
	return callAdapter{}.NativeToValue(c.sets[i].calls[c.taken[i]-1])
}

// withCandidates is the activation that gives a macro its candidates.
type withCandidates struct {
	outer      interpreter.Activation
	candidates *candidates
}

func (a withCandidates) ResolveName(name string) (any, bool) {
	return a.candidates, name == candidatesName
}

func (a withCandidates) Parent() interpreter.Activation { return a.outer }

// Unwrap is how CEL finds a name with a leading dot, such as .args, past the macros' variables.
func (a withCandidates) Unwrap() interpreter.Activation { return a.outer }
