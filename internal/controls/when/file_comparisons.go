package when

import (
	"cmp"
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

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/sorting"
)

// A file has several names, such as deploy/x and /home/dev/app/deploy/x. A comparison of a file holds if it holds for
// any of them. The names are tried at each comparison, and not once for the whole condition, so that ! and all mean what
// they say: !p.startsWith("deploy/") is true only of a file that has no such name.

// fileUse is how a condition uses the lists of files.
type fileUse struct {
	lists       []string
	comparisons map[int64]*comparison // by the id of the node
	// namesHome is set if a text begins at the home folder, where the working folder is only guessed to be.
	namesHome bool
}

// comparison is a call of ==, !=, in, startsWith, endsWith, contains or matches that has a file or a list of them in an operand.
type comparison struct {
	function  string
	variables []string // those that hold files
	literals  []string // the texts that the files are compared with
	locals    []string // the macros' variables that they are compared with
}

// reaches has the functions that compare, and says how much of a path each looks at.
var reaches = map[string]files.Reach{
	operators.Equals: files.Whole, operators.NotEquals: files.Whole, operators.In: files.Whole, overloads.StartsWith: files.Start,
	overloads.EndsWith: files.Part, overloads.Contains: files.Part, overloads.Matches: files.Pattern,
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
	case ast.LiteralKind:
		text, _ := e.AsLiteral().(types.String)
		u.namesHome = u.namesHome || files.NamesHome(string(text))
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
		if _, compares := reaches[e.AsCall().FunctionName()]; compares && len(variables) > 0 {
			u.comparisons[e.ID()] = &comparison{e.AsCall().FunctionName(), variables, literalsIn(tree, e), plainLocalsIn(e, locals)}
		}
	}
	if kind := tree.GetType(e.ID()).Kind(); kind == types.BoolKind || kind == types.IntKind {
		return nil
	}
	return variables
}

func union(a, b []string) []string {
	return sorting.Distinct(a, b)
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

// plainLocalsIn returns the macros' variables that a call has as arguments, of those that are no files.
func plainLocalsIn(e ast.Expr, locals map[string]bool) (names []string) {
	for _, arg := range e.AsCall().Args() {
		if isFile, isLocal := locals[arg.AsIdent()]; isLocal && !isFile {
			names = append(names, arg.AsIdent())
		}
	}
	return names
}

// any reports whether a file in one of the lists that the condition uses passes a test.
func (u *fileUse) any(s *Scope, test func(files.File) bool) bool {
	return slices.ContainsFunc(u.lists, func(name string) bool { return slices.ContainsFunc(s.fileList(name).files, test) })
}

// covered lists the files that a glob, a folder or a path below an unknown folder may stand for, of those that the
// condition mentions.
func (u *fileUse) covered(f files.File) (found []files.File) {
	if len(u.comparisons) == 0 {
		return nil
	}
	if tail, ok := f.KnownTail(); ok {
		found = append(u.covered(tail), tail)
	}
	if f.Glob {
		found = append(found, f.Shortest())
	}
	for _, id := range sorting.Collect(maps.Keys(u.comparisons), cmp.Compare) {
		c := u.comparisons[id]
		reach := reaches[c.function]
		for _, literal := range c.literals {
			if covered, ok := f.Covering(literal, reach == files.Whole || reach == files.Start); ok && reach != files.Pattern {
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
	names := files.Comparison{Reach: reaches[r.function], Texts: r.texts(), Guess: r.scope.files.worst}.Names(*f)
	r.most = max(r.most, len(names))
	name := names[min(r.nth, len(names)-1)]
	if _, taken := known[name]; !taken { // a comparison inside this one must find the file too
		known[name] = f
	}
	return types.String(name)
}

// texts returns what the files are compared with, as far as the condition spells that out or a macro goes through it.
func (r *nthNames) texts() []string {
	texts := slices.Clip(r.literals)
	for _, name := range r.locals {
		value, _ := r.outer.ResolveName(name)
		if text, ok := value.(types.String); ok {
			texts = append(texts, string(text))
		}
	}
	return texts
}
