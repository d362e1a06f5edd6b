package when

import (
	"cel.dev/cel-go/common/ast"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/controls/glob"
	"github.com/agentlog/agentlog/internal/shell"
)

func checkFileGlob(glob string) error {
	_, err := files.ParseGlobs(glob)
	return err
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
		for _, text := range textsIn(call.Args()[len(call.Args())-1]) {
			if err := check(text); err != nil {
				return err
			}
		}
	}
	return nil
}
