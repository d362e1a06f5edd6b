package when

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// keyBytesPerCost is how much of a key is written for one of CEL's units of cost.
const keyBytesPerCost = 64

// probe is the result of evaluating the side of a clause that does not read the earlier call. It says what to look for
// in the index.
type probe struct {
	excludes bool  // the clause rules out every call
	fails    bool  // it gives an error for every call
	unknown  bool  // the index cannot answer it
	keys     []key // of the values that it looks for
	loose    bool  // not every call with one of those keys need match
}

func (c *clause) probe(frame *interpreter.ExecutionFrame) (p probe) {
	switch {
	case c.kind == aboutCall:
	case c.ofFiles == nil:
		p.evaluate(c, frame)
	default:
		for inner := range c.ofFiles.underEachName(frame) {
			if p.evaluate(c, inner); p.fails || p.unknown { // another name may still match
				return probe{unknown: true}
			}
		}
	}
	return p
}

// evaluate adds what the scope's side of a clause gives.
func (p *probe) evaluate(c *clause, frame *interpreter.ExecutionFrame) {
	account := memoryOf(frame)
	held := account.held
	value := evalWithinLimits(c.scopeSide, frame) // a scan might never have come to this clause
	account.held = held
	switch list, isList := value.(traits.Lister); {
	case value == nil:
		p.unknown = true
	case types.IsError(value):
		p.fails = true
	case c.kind == aboutScope:
		p.excludes, p.fails = value == !c.want, value != c.want
	case c.kind == equality:
		p.lookFor(frame, value)
	case isList && list.Size().(types.Int) < maxGroups:
		for each := list.Iterator(); each.HasNext() == types.True; {
			p.lookFor(frame, each.Next())
		}
	default:
		p.unknown = true
	}
}

func (p *probe) lookFor(frame *interpreter.ExecutionFrame, value ref.Val) {
	var w keyWriter
	if k := w.keyOf(value); !slices.Contains(p.keys, k) {
		p.keys = append(p.keys, k)
	}
	p.loose = p.loose || w.loose
	chargeCost(frame, 1+len(w.bytes)/keyBytesPerCost)
}
