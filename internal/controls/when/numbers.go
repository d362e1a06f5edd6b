package when

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// mixNumbers lets arithmetic mix integers and doubles. JSON has one kind of number, which CEL takes
// as a double, so without this args.quantity + 1 would be an error.
func mixNumbers(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := node.(interpreter.InterpretableCall)
	if !ok || arithmetic[call.Function()] == nil {
		return node, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), mixingNumbers(arithmetic[call.Function()])), nil
}

func mixingNumbers(operate func(left, right ref.Val) ref.Val) func(args ...ref.Val) ref.Val {
	return func(args ...ref.Val) ref.Val {
		left, right := args[0], args[1]
		if l, r := left.Type(), right.Type(); l == types.IntType && r == types.DoubleType || l == types.DoubleType && r == types.IntType {
			left, right = left.ConvertToType(types.DoubleType), right.ConvertToType(types.DoubleType)
		}
		return operate(left, right)
	}
}

var arithmetic = map[string]func(left, right ref.Val) ref.Val{
	operators.Add:      operator(traits.Adder.Add),
	operators.Subtract: operator(traits.Subtractor.Subtract),
	operators.Multiply: operator(traits.Multiplier.Multiply),
	operators.Divide:   operator(traits.Divider.Divide),
}

func operator[Trait any](method func(Trait, ref.Val) ref.Val) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		if receiver, ok := left.(Trait); ok {
			return method(receiver, right)
		}
		return types.MaybeNoSuchOverloadErr(left)
	}
}
