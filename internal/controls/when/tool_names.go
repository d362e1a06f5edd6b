package when

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// toolsNamed returns the texts that an expression gives to called and count, or compares with the tool of a call.
func toolsNamed(tree *ast.AST) (names []string) {
	root, isTool := ast.NavigateAST(tree), toolTest(tree)
	for _, expr := range ast.MatchDescendants(root, ast.KindMatcher(ast.CallKind)) {
		switch call := expr.AsCall(); call.FunctionName() {
		case "called", "count":
			names = append(names, textsIn(call.Args()[len(call.Args())-1])...)
		case operators.Equals, operators.NotEquals, operators.In:
			for i, operand := range call.Args() {
				if isTool(operand) {
					names = append(names, textsIn(call.Args()[1-i])...)
				}
			}
		}
	}
	return names
}

// toolTest returns a test for the variable tool, and for that field of an element of calls. An argument or a macro's
// variable that happens to be named tool is neither.
func toolTest(tree *ast.AST) func(ast.Expr) bool {
	isCall := map[string]bool{} // by the name of a macro's variable
	for _, expr := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		loop := expr.AsComprehension()
		over := loop.IterRange()
		if over.Kind() == ast.CallKind && over.AsCall().FunctionName() == inOrder {
			over = over.AsCall().Args()[0]
		}
		soFar, seen := isCall[loop.IterVar()]
		isCall[loop.IterVar()] = (soFar || !seen) && over.AsIdent() == "calls"
	}
	_, shadowed := isCall["tool"]
	return func(e ast.Expr) bool {
		if e.Kind() == ast.SelectKind {
			return e.AsSelect().FieldName() == "tool" && isCall[e.AsSelect().Operand().AsIdent()]
		}
		return e.AsIdent() == "tool" && !shadowed
	}
}

// textsIn returns a literal text, or those in a literal list.
func textsIn(operand ast.Expr) (texts []string) {
	elements := []ast.Expr{operand}
	if operand.Kind() == ast.ListKind {
		elements = operand.AsList().Elements()
	}
	for _, element := range elements {
		if text, ok := element.AsLiteral().(types.String); ok {
			texts = append(texts, string(text))
		}
	}
	return texts
}
