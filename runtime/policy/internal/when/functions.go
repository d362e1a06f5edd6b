package when

import (
	"strings"
	"sync/atomic"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/runtime/internal/shell"
	"github.com/agentlog/agentlog/runtime/internal/shell/trace"
	"github.com/agentlog/agentlog/runtime/policy/internal/glob"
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
			cel.Overload("runs_only", []*cel.Type{cel.DynType, text, texts}, cel.BoolType, onScript(runsOnly))),
	}
}

// withFirst passes a variable to a function before its own arguments, since a CEL function cannot see the scope.
func withFirst(function string, arguments int, variable string) cel.Macro {
	return cel.GlobalMacro(function, arguments, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		return f.NewCall(function, append([]ast.Expr{f.NewIdent(variable)}, args...)...), nil
	})
}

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
			return f.NewCall(function, f.NewIdent(filesName), args[0], args[1]), nil
		}
		return f.NewCall(function, f.NewLiteral(types.NullValue), args[0], args[1]), nil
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

func onScript(test func(*Scope, *shell.Script, []string) (bool, error)) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		passed, _ := args[0].(filesValue)
		s, text := passed.scope, textOf(args[1])
		patterns, err := textsOf(args[2])
		if err != nil {
			return types.WrapErr(err)
		}
		// The call's own command is read as its tool's shell would read it, and any other text as bash.
		if s != nil {
			if own, err := s.command(); err == nil && own.text == text {
				text = own.bash
			}
		}
		script, err := parseCommand(text)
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

func runs(_ *Scope, script *shell.Script, patterns []string) (bool, error) {
	return script.Runs(patterns)
}

func runsOnly(s *Scope, script *shell.Script, patterns []string) (bool, error) {
	return script.RunsOnly(patterns, func(dir string) bool { return s != nil && s.isInside(dir) })
}

// isInside reports whether a path, as the call's command would take it, leads to the working folder or below it.
func (s *Scope) isInside(dir string) bool {
	args, folder, err := s.callFolder()
	if dirs := args.texts(folderArguments...); len(dirs) > 0 {
		folder = folder.In(dirs[0])
	}
	return err == nil && folder.Locate(trace.File{Path: dir}).Inside()
}

type parsedCommand struct {
	text   string
	script *shell.Script
	err    error
}

// lastCommand spares parsing one call's command again for each rule.
var lastCommand atomic.Pointer[parsedCommand]

func parseCommand(text string) (*shell.Script, error) {
	parsed := lastCommand.Load()
	if parsed == nil || parsed.text != text {
		parsed = &parsedCommand{text: text}
		parsed.script, parsed.err = shell.Parse(text)
		lastCommand.Store(parsed)
	}
	return parsed.script, parsed.err
}

var literalChecks = map[string]func(string) error{
	"has_file": checkFileGlob, "called": glob.Check, "count": glob.Check, "runs": shell.CheckPattern, "runs_only": shell.CheckPattern,
}

// checkLiterals finds the globs and commands that could never match, while the policy is being read.
func checkLiterals(tree *ast.AST) error {
	for _, expr := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.CallKind)) {
		call := expr.AsCall()
		check := literalChecks[call.FunctionName()]
		if check == nil {
			continue
		}
		operands := call.Args()[len(call.Args())-1:]
		if operands[0].Kind() == ast.ListKind {
			operands = operands[0].AsList().Elements()
		}
		for _, operand := range operands {
			if text, ok := operand.AsLiteral().(types.String); ok {
				if err := check(string(text)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
