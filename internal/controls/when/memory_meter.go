package when

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"cel.dev/cel-go/common/ast"
	celfunctions "cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// metering returns the decorator that makes an expression's nodes charge their allocations to its [memory].
func metering(tree *ast.AST) interpreter.InterpretableDecoratorV2 {
	allocates := allocatingNodes(tree)
	return func(node interpreter.InterpretableV2) (_ interpreter.InterpretableV2, err error) {
		switch n := node.(type) {
		case interpreter.InterpretableConst, *meteredAttribute:
			return node, nil
		case interpreter.InterpretableAttribute:
			return &meteredAttribute{n}, nil
		case interpreter.InterpretableConstructor:
			if len(n.InitVals()) == 0 { // CEL must still know the empty list that a macro begins with
				return node, nil
			}
			return &meteredConstructor{n}, nil
		case interpreter.InterpretableCall:
			if memoryDemands[n.Function()] != nil {
				node, err = meterCall(n)
			}
		}
		return &meteredNode{node, allocates[node.ID()]}, err
	}
}

// allocatingNodes has the ids of the nodes that charge the account, and of all the nodes above them.
func allocatingNodes(tree *ast.AST) map[int64]bool {
	charges := func(e ast.NavigableExpr) bool {
		return e.Kind() == ast.ListKind || e.Kind() == ast.MapKind || e.Kind() == ast.CallKind && memoryDemands[e.AsCall().FunctionName()] != nil
	}
	ids := map[int64]bool{}
	for _, expr := range ast.MatchDescendants(ast.NavigateAST(tree), charges) {
		for more := true; more && !ids[expr.ID()]; expr, more = expr.Parent() {
			ids[expr.ID()] = true
		}
	}
	return ids
}

// meteredNode frees the memory that was charged for computing a boolean or a number, since neither can hold on to it.
type meteredNode struct {
	interpreter.InterpretableV2
	allocates bool
}

func (n *meteredNode) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	if !n.allocates {
		return withShortError(n.InterpretableV2.Exec(frame))
	}
	account := memoryOf(frame)
	before := account.held
	value := withShortError(n.InterpretableV2.Exec(frame))
	switch value.(type) {
	case types.Bool, types.Int, types.Double, *types.Err:
		account.held = before
	}
	return value
}

func (n *meteredNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

// meteredAttribute is for a lookup, whose error quotes the key.
type meteredAttribute struct {
	interpreter.InterpretableAttribute
}

func (a *meteredAttribute) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return withShortError(a.InterpretableAttribute.Exec(frame))
}

func (a *meteredAttribute) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, a.Exec)
}

// withShortError cuts an error that quotes a long value, since || and && hold their errors while they go on.
func withShortError(value ref.Val) ref.Val {
	const maxBytes = runeSize * maxErrorLen
	failed, ok := value.(*types.Err)
	if !ok || len(failed.Error()) <= maxBytes {
		return value
	}
	if _, unrecorded := errors.AsType[Unrecorded](failed); unrecorded {
		return value
	}
	return types.NewErr("%.*s", maxErrorLen, failed.Error())
}

// meteredConstructor charges for a list or a map that an expression spells out. That takes no more than the
// expression's length by itself, so it can be made first.
type meteredConstructor struct {
	interpreter.InterpretableConstructor
}

func (c *meteredConstructor) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value, account := withShortError(c.InterpretableConstructor.Exec(frame)), memoryOf(frame)
	account.charge(demand{result: account.sizeOf(value)})
	return value
}

func (c *meteredConstructor) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

// meteredCall charges for a function's result between evaluating its arguments and calling it.
type meteredCall struct {
	interpreter.InterpretableCall
	operands []interpreter.InterpretableV2
	demand   func(*memory, []ref.Val) demand // nil if it needs nothing
	function celfunctions.FunctionOp
}

func meterCall(call interpreter.InterpretableCall) (_ *meteredCall, err error) {
	c := &meteredCall{InterpretableCall: call, operands: call.Args(), demand: memoryDemands[call.Function()]}
	if literal, ok := c.operands[len(c.operands)-1].(interpreter.InterpretableConst); ok && call.Function() == overloads.Matches {
		if c.function, err = compileLiteral(textOf(literal.Value())); c.function != nil || err != nil {
			c.demand = nil
			return c, err
		}
	}
	if last := len(c.operands) - 1; literalChecks[call.Function()] != nil {
		c.operands = append(c.operands[:last:last], withLiteralList(c.operands[last]))
	}
	c.function, err = implementation(call)
	return c, err
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.operands))
	for i, operand := range c.operands {
		if args[i] = operand.Exec(frame); types.IsError(args[i]) {
			return args[i]
		}
	}
	if c.demand != nil {
		account := memoryOf(frame)
		account.charge(c.demand(account, args))
	}
	value := c.function(args...)
	frame.CostTracker().EvalVarArgs(frame, c.ID(), c.InterpretableCall, args, value)
	return value
}

func (c *meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

// bindings has CEL's implementations of the functions in memoryDemands, by the name of the function or of an overload.
var bindings = sync.OnceValues(func() (map[string]*celfunctions.Overload, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	all, declared := map[string]*celfunctions.Overload{}, env.Functions()
	for name := range memoryDemands {
		bound, err := declared[name].Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range bound {
			all[overload.Operator] = overload
		}
	}
	return all, nil
})

// implementation is the function that CEL would have called.
func implementation(call interpreter.InterpretableCall) (celfunctions.FunctionOp, error) {
	if operate := arithmetic[call.Function()]; operate != nil {
		return mixingNumbers(operate), nil
	}
	all, err := bindings()
	if err != nil {
		return nil, err
	}
	bound := cmp.Or(all[call.OverloadID()], all[call.Function()])
	if bound == nil {
		return nil, fmt.Errorf("the function %s has no implementation", call.Function())
	}
	return func(args ...ref.Val) ref.Val {
		switch {
		case bound.OperandTrait != 0 && !args[0].Type().HasTrait(bound.OperandTrait):
			return types.NoSuchOverloadErr()
		case len(args) == 1 && bound.Unary != nil:
			return bound.Unary(args[0])
		case len(args) == 2 && bound.Binary != nil:
			return bound.Binary(args[0], args[1])
		}
		return bound.Function(args...)
	}, nil
}
