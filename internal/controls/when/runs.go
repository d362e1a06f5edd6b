package when

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/shell"
)

// withOwnCall passes the scope to a function whose command is made from the call's own, and null to any other.
// A test of an earlier call's command then depends on that call alone, so the index of calls can keep its answer.
func withOwnCall(function string) cel.Macro {
	return cel.GlobalMacro(function, 2, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		isOwn := false
		ast.PreOrderVisit(args[0], ast.NewExprVisitor(func(e ast.Expr) {
			name := strings.TrimPrefix(e.AsIdent(), ".")
			isOwn = isOwn || name == "command" || name == "args"
		}))
		if isOwn {
			return f.NewCall(function, f.NewIdent(scopeName), args[0], args[1]), nil
		}
		return f.NewCall(function, f.NewLiteral(types.NullValue), args[0], args[1]), nil
	})
}

func onScript(test func(*Scope, *shell.Script, shell.Patterns) (bool, error)) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		passed, _ := args[0].(scopeValue)
		s, text := passed.scope, textOf(args[1])
		// The call's own command is read as its tool's shell would read it, and any other text as bash.
		if s != nil {
			if own, err := s.command(); err == nil && own.Text == text {
				text = own.Bash
			}
		}
		script, err := toolcall.Parse(text)
		if err != nil {
			return types.WrapErr(err)
		}
		patterns, err := patternsOf(args[2])
		if err != nil {
			return types.WrapErr(err)
		}
		holds, err := test(s, script, patterns)
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Bool(holds)
	})
}

func runs(_ *Scope, script *shell.Script, patterns shell.Patterns) (bool, error) {
	return script.Runs(patterns)
}

func runsOnly(s *Scope, script *shell.Script, patterns shell.Patterns) (bool, error) {
	return script.RunsOnly(patterns, func(dir string) bool {
		if s == nil {
			return false
		}
		line, _ := s.command()
		return s.toolCall().IsInside(line, dir)
	}), nil
}
