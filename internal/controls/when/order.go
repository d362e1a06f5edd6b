package when

import (
	"cmp"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/agentlog/agentlog/internal/sorting"
)

// inOrder is the function that a macro's target is passed through. No expression can spell its name.
const inOrder = "@in_order"

// orderedMacros has all, exists, map and the like take a map's keys in sorted order.
// CEL takes them in Go's, which is random, so a replay could rule otherwise than the run did.
func orderedMacros() []cel.EnvOption {
	same := cel.TypeParamType("T")
	options := []cel.EnvOption{cel.Function(inOrder, cel.Overload(inOrder, []*cel.Type{same}, same, cel.UnaryBinding(keysInOrder)))}
	for _, macro := range cel.StandardMacros {
		if macro.IsReceiverStyle() {
			options = append(options, cel.Macros(cel.ReceiverMacro(macro.Function(), macro.ArgCount(),
				func(f cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
					return macro.Expander()(f, f.NewCall(inOrder, target), args)
				})))
		}
	}
	return options
}

// keysInOrder may give a list for a map, since a macro sees only the keys.
func keysInOrder(target ref.Val) ref.Val {
	mapped, isMap := target.(traits.Mapper)
	if !isMap {
		return target
	}
	var keys []ref.Val
	for each := mapped.Iterator(); each.HasNext() == types.True; {
		keys = append(keys, each.Next())
	}
	sorting.Func(keys, func(a, b ref.Val) int {
		return cmp.Or(cmp.Compare(a.Type().TypeName(), b.Type().TypeName()), cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	return native(keys)
}
