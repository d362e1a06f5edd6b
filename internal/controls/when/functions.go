package when

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/internal/controls/glob"
)

func functions() []cel.EnvOption {
	counts, text, texts := cel.MapType(cel.StringType, cel.IntType), cel.StringType, cel.ListType(cel.StringType)
	return []cel.EnvOption{
		cel.Macros(withFirst("count", 1, ranByTool), withFirst("called", 1, ranByTool)),
		cel.Function("count", cel.Overload("count", []*cel.Type{counts, text}, cel.IntType,
			cel.BinaryBinding(func(ran, name ref.Val) ref.Val { return types.Int(count(ran, name)) }))),
		cel.Function("called", cel.Overload("called", []*cel.Type{counts, text}, cel.BoolType,
			cel.BinaryBinding(func(ran, name ref.Val) ref.Val { return types.Bool(count(ran, name) > 0) }))),
		cel.Macros(withOwnCall("runs"), withOwnCall("runs_only")),
		cel.Function("runs",
			cel.Overload("runs_one", []*cel.Type{cel.DynType, text, text}, cel.BoolType, onScript(runs)),
			cel.Overload("runs_any", []*cel.Type{cel.DynType, text, texts}, cel.BoolType, onScript(runs))),
		cel.Function("runs_only",
			cel.Overload("runs_only_one", []*cel.Type{cel.DynType, text, text}, cel.BoolType, onScript(runsOnly)),
			cel.Overload("runs_only_any", []*cel.Type{cel.DynType, text, texts}, cel.BoolType, onScript(runsOnly))),
	}
}

// withFirst passes a variable to a function before its own arguments, since a CEL function cannot see the scope.
func withFirst(function string, arguments int, variable string) cel.Macro {
	return cel.GlobalMacro(function, arguments, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		return f.NewCall(function, append([]ast.Expr{f.NewIdent(variable)}, args...)...), nil
	})
}

func count(ran, name ref.Val) (n int) {
	byTool, _ := ran.Value().(map[string]int)
	pattern, _ := name.Value().(string)
	for tool, calls := range byTool {
		if tool == pattern || glob.Match(pattern, tool) {
			n += calls
		}
	}
	return n
}
