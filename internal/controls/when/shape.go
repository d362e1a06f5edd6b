package when

import (
	"errors"
	"fmt"
	"maps"

	"cel.dev/cel-go/common/ast"
)

// A short expression can take gigabytes before it ever runs. Each optMap of a chain copies the ones before it, and
// each map(m, {m: m}) doubles the type that the checker has to write out. Real conditions are far below these bounds.
const (
	baseNodes, nodesPerByte = 200, 4
	maxTypeSize             = 32
	maxNestedMacros         = 8
)

// checkShape refuses a parsed expression that would take too much memory to check and to keep.
func checkShape(tree *ast.AST, length int) error {
	if ast.NodeCount(tree) > baseNodes+nodesPerByte*length {
		return errors.New("its macros expand to too long an expression; chain fewer of optMap and optFlatMap")
	}
	var s shape
	s.typeSize(tree.Expr(), map[string]int{}, 0)
	switch {
	case s.largestType > maxTypeSize:
		return errors.New("it nests lists and maps too deeply")
	case s.deepestMacro > maxNestedMacros:
		return fmt.Errorf("it has more than %d macros inside one another", maxNestedMacros)
	}
	return nil
}

// shape has the extremes of an expression.
type shape struct{ largestType, deepestMacro int }

// typeSize is at most how many parts an expression's type has, given the same for the macros' variables.
func (s *shape) typeSize(e ast.Expr, variables map[string]int, macros int) int {
	largest := func(exprs ...ast.Expr) (size int) {
		for _, expr := range exprs {
			size = max(size, s.typeSize(expr, variables, macros))
		}
		return size
	}
	size := 1
	switch e.Kind() {
	case ast.IdentKind:
		size = max(size, variables[e.AsIdent()])
	case ast.SelectKind:
		size = largest(e.AsSelect().Operand())
	case ast.ListKind:
		size += largest(e.AsList().Elements()...)
	case ast.MapKind:
		var keys, values int
		for _, entry := range e.AsMap().Entries() {
			keys, values = max(keys, largest(entry.AsMapEntry().Key())), max(values, largest(entry.AsMapEntry().Value()))
		}
		size += keys + values
	case ast.StructKind:
		for _, field := range e.AsStruct().Fields() {
			largest(field.AsStructField().Value())
		}
	case ast.CallKind:
		call := e.AsCall()
		if size = max(size, largest(call.Args()...)); call.IsMemberFunction() {
			size = max(size, largest(call.Target()))
		}
		switch call.FunctionName() {
		case "dyn":
			size = 1
		case "type", "of", "ofNonZeroValue", "optional.of": // these wrap their argument's type in another
			size++
		}
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), maps.Clone(variables)
		inner[loop.IterVar()], inner[loop.AccuVar()] = largest(loop.IterRange())-1, largest(loop.AccuInit())
		inner[loop.AccuVar()] = max(inner[loop.AccuVar()], s.typeSize(loop.LoopStep(), inner, macros+1))
		size = s.typeSize(loop.Result(), inner, macros+1)
	default:
	}
	s.largestType, s.deepestMacro = max(s.largestType, size), max(s.deepestMacro, macros)
	return min(size, maxTypeSize+1)
}
