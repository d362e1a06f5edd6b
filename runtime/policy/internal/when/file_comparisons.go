package when

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/agentlog/agentlog/runtime/policy/internal/files"
)

// A file has several names, such as deploy/x and /home/dev/app/deploy/x. A comparison of a file holds if it holds for
// any of them. The names are tried at each comparison, and not once for the whole condition, so that ! and all mean what
// they say: !p.startsWith("deploy/") is true only of a file that has no such name.

// fileUse is how a condition uses the lists of files.
type fileUse struct {
	lists       []string
	comparisons map[int64]*comparison // by the id of the node
}

// comparison is a call of ==, !=, in, startsWith, endsWith, contains or matches that has a file or a list of them in an operand.
type comparison struct {
	function  string
	variables []string // those that hold files
	literals  []string // the texts that the files are compared with
}

// comparesWhole has the functions that compare, and says which of them look at a path from its start.
var comparesWhole = map[string]bool{
	operators.Equals: true, operators.NotEquals: true, operators.In: true, overloads.StartsWith: true,
	overloads.EndsWith: false, overloads.Contains: false, overloads.Matches: false,
}

func fileUseOf(tree *ast.AST) *fileUse {
	use := &fileUse{comparisons: map[int64]*comparison{}}
	use.visit(tree, tree.Expr(), map[string]bool{})
	return use
}

// visit notes the comparisons in an expression, and returns the variables whose files its value is made from.
// locals has the macros' variables, and says which of them are files.
func (u *fileUse) visit(tree *ast.AST, e ast.Expr, locals map[string]bool) (variables []string) {
	switch e.Kind() {
	case ast.IdentKind:
		name := strings.TrimPrefix(e.AsIdent(), ".")
		isFile, isLocal := locals[e.AsIdent()]
		if !isLocal && isFileList(name) {
			isFile, u.lists = true, union(u.lists, []string{name})
		}
		if isFile {
			return []string{name}
		}
	case ast.ComprehensionKind:
		loop, inner := e.AsComprehension(), maps.Clone(locals)
		variables = union(u.visit(tree, loop.IterRange(), locals), u.visit(tree, loop.AccuInit(), locals))
		inner[loop.IterVar()], inner[loop.AccuVar()] = len(variables) > 0, len(variables) > 0
		u.visit(tree, loop.LoopStep(), inner)
		u.visit(tree, loop.Result(), inner)
	default:
		for _, child := range ast.NavigateExpr(tree, e).Children() {
			variables = union(variables, u.visit(tree, child, locals))
		}
		if _, compares := comparesWhole[e.AsCall().FunctionName()]; compares && len(variables) > 0 {
			u.comparisons[e.ID()] = &comparison{e.AsCall().FunctionName(), variables, literalsIn(tree, e)}
		}
	}
	if kind := tree.GetType(e.ID()).Kind(); kind == types.BoolKind || kind == types.IntKind {
		return nil
	}
	return variables
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// literalsIn returns the texts that a call has as operands, alone or in a list.
func literalsIn(tree *ast.AST, e ast.Expr) (texts []string) {
	for _, child := range ast.NavigateExpr(tree, e).Children() {
		if text, ok := child.AsLiteral().(types.String); ok {
			texts = append(texts, string(text))
		} else if child.Kind() == ast.ListKind {
			texts = append(texts, literalsIn(tree, child)...)
		}
	}
	return texts
}

// any reports whether a file in one of the lists that the condition uses passes a test.
func (u *fileUse) any(s *Scope, test func(files.File) bool) bool {
	return slices.ContainsFunc(u.lists, func(name string) bool { return slices.ContainsFunc(s.fileList(name).files, test) })
}

// covered lists the files that a glob or a folder may stand for, of those that the condition mentions.
func (u *fileUse) covered(f files.File) (found []files.File) {
	if len(u.comparisons) == 0 {
		return nil
	}
	if f.Glob {
		found = append(found, f.Shortest())
	}
	for _, id := range slices.Sorted(maps.Keys(u.comparisons)) {
		c := u.comparisons[id]
		for _, literal := range c.literals {
			if covered, ok := f.Covering(literal, comparesWhole[c.function]); ok && c.function != overloads.Matches {
				found = append(found, covered)
			}
		}
	}
	return found
}

// decorate has each comparison of files try all of their names.
func (u *fileUse) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	if c := u.comparisons[node.ID()]; c != nil {
		return &comparisonNode{node, c}, nil
	}
	return node, nil
}

type comparisonNode struct {
	interpreter.InterpretableV2
	*comparison
}

// underEachName yields a frame in which every file has its first name, then one in which each has its second, and so on.
func (c *comparison) underEachName(frame *interpreter.ExecutionFrame) iter.Seq[*interpreter.ExecutionFrame] {
	return func(yield func(*interpreter.ExecutionFrame) bool) {
		names := nthNames{scope: scopeOf(frame), outer: frame, comparison: c, most: 1}
		inner := frame.Push(&names)
		defer inner.Pop()
		for names.nth < names.most && yield(inner) {
			names.nth++
		}
	}
}

// Exec evaluates the comparison under each name, until one decides it.
func (n *comparisonNode) Exec(frame *interpreter.ExecutionFrame) (result ref.Val) {
	decisive := types.Bool(n.function != operators.NotEquals)
	for inner := range n.underEachName(frame) {
		// A name for which the comparison fails is passed over, unless it fails for all.
		if next := n.InterpretableV2.Exec(inner); result == nil || !types.IsError(next) {
			result = next
		}
		if result == decisive {
			break
		}
	}
	return result
}

func (n *comparisonNode) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.Exec)
}

// nthNames gives the variables of a comparison the nth name of each file.
type nthNames struct {
	*comparison
	scope *Scope
	outer interpreter.Activation
	// most is the largest number of names that a file has had so far.
	nth, most int
}

func (*nthNames) Parent() interpreter.Activation { return nil }

func (r *nthNames) ResolveName(name string) (any, bool) {
	if !slices.Contains(r.variables, name) {
		return nil, false
	}
	value, found := r.outer.ResolveName(name)
	switch v := value.(type) {
	case types.String:
		return r.rename(v), true
	case traits.Lister:
		account := &r.scope.memory
		account.charge(demand{scratch: account.sizeOf(v)})
		var all []ref.Val
		for each := v.Iterator(); each.HasNext() == types.True; {
			all = append(all, r.rename(each.Next()))
		}
		return native(all), true
	}
	return value, found
}

func (r *nthNames) rename(value ref.Val) ref.Val {
	known := r.scope.files.byName
	f, isFile := known[textOf(value)]
	if !isFile {
		return value
	}
	names := f.Names(r.meansAbsolute())
	if r.scope.files.worst {
		names = append(names, f.Guesses()...)
	}
	r.most = max(r.most, len(names))
	name := names[min(r.nth, len(names)-1)]
	if _, taken := known[name]; !taken { // a comparison inside this one must find the file too
		known[name] = f
	}
	return types.String(name)
}

// meansAbsolute reports whether the comparison is meant for the absolute form of a relative path too. One with a
// text such as "/" or "test" is not, since that would match every file in the folder.
func (r *nthNames) meansAbsolute() bool {
	if r.function == operators.Equals || r.function == operators.NotEquals || r.function == operators.In {
		return true
	}
	return r.function == overloads.StartsWith && len(r.literals) == 0 || slices.ContainsFunc(r.literals, r.scope.folder().IsMentionedIn)
}
