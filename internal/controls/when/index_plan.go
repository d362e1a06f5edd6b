package when

import (
	"cmp"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"

	"github.com/agentlog/agentlog/internal/sorting"
)

const (
	// lookupFunction marks a macro that has become a [lookup]. No expression can spell its name.
	lookupFunction = "@lookup"
	// maxClauses is how many clauses of one macro the index is asked about.
	maxClauses = 16
)

type macroKind int

const (
	macroQuantifier macroKind = iota // exists, all or exists_one
	macroFilter
	macroMap // with a filter
)

// clauseKind says what a clause reads. A lookup asks about clauses in this order.
type clauseKind int

const (
	aboutCall  clauseKind = iota // only the earlier call, as in c.tool == "refund" or c.ok
	aboutScope                   // anything but the earlier call, as in has(args.order)
	equality                     // one of those on each side, as in c.args.order == args.order
	membership                   // as in c.args.path in paths
)

// clause is a part of a macro's test that can rule an earlier call out, whatever the other parts say.
type clause struct {
	id   clauseID
	kind clauseKind
	// want is the value that keeps a call in. It is false under a negation, and in all, which looks for exceptions.
	want     types.Bool
	variable string // the macro's name for the earlier call
	// callSide reads only that variable, and scopeSide does not read it. A clause has one of them or both.
	callSide, scopeSide interpreter.InterpretableV2
	// ofFiles is set if the two sides are compared under each name of a file.
	ofFiles *comparison
}

// clauseID is the same for every compilation of a condition, so that they all use one part of the index.
type clauseID struct {
	condition string
	node      int64
}

// planner turns the macros over calls in a checked expression into lookups.
type planner struct {
	tree      *ast.AST
	condition string
	files     *fileUse
	factory   ast.ExprFactory
	nextID    int64
	lookups   map[int64]*lookup
}

// planLookups rewrites the tree, and returns the decorator that must go first when a program is made of it.
func planLookups(tree *ast.AST, condition string, files *fileUse) interpreter.InterpretableDecoratorV2 {
	p := &planner{tree, condition, files, ast.NewExprFactory(), ast.MaxID(tree), map[int64]*lookup{}}
	// This finds a macro's source, and any macros in its test, before the macro itself.
	for _, macro := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.ComprehensionKind)) {
		p.plan(macro)
	}
	return p.decorate
}

// plan replaces a macro by a call of lookupFunction, whose arguments are the macro over its candidates, its source, and
// the sides of its clauses. CEL then makes a node of each, which [planner.decorate] hands to the lookup.
func (p *planner) plan(macro ast.NavigableExpr) {
	loop := macro.AsComprehension()
	if loop.IterRange().AsCall().FunctionName() != inOrder {
		return
	}
	source := loop.IterRange().AsCall().Args()[0]
	l := &lookup{id: macro.ID(), source: p.lookups[source.ID()]}
	onCalls := strings.TrimPrefix(source.AsIdent(), ".") == "calls" && macroThatBinds(ast.NavigateExpr(p.tree, source)) == nil
	if !onCalls && (l.source == nil || l.source.macro != macroFilter) {
		return
	}
	kind, test, want := testOf(loop)
	if l.macro = kind; test == nil {
		return
	}
	sides := p.findClauses(l, macro, test, want)
	if len(l.clauses) == 0 {
		return
	}
	p.lookups[l.id], p.nextID = l, p.nextID+2
	overCandidates := p.factory.NewComprehension(p.nextID-2, p.factory.NewIdent(p.nextID-1, candidatesName),
		loop.IterVar(), loop.AccuVar(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result())
	macro.SetKindCase(p.factory.NewCall(l.id, lookupFunction, append([]ast.Expr{overCandidates, source}, sides...)...))
}

func (p *planner) decorate(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := node.(interpreter.InterpretableCall)
	if !ok || call.Function() != lookupFunction {
		return node, nil
	}
	l, sides := p.lookups[call.ID()], call.Args()[2:]
	l.loop = call.Args()[0]
	for _, c := range l.clauses {
		if c.kind != aboutScope {
			c.callSide, sides = sides[0], sides[1:]
		}
		if c.kind != aboutCall {
			c.scopeSide, sides = sides[0], sides[1:]
		}
	}
	sorting.Stable(l.clauses, func(a, b *clause) int { return cmp.Compare(a.kind, b.kind) })
	return l, nil
}

// testOf finds the test in what CEL has made of a macro, and the value that it has for the calls that matter.
// The test is nil for a map without a filter.
func testOf(loop ast.ComprehensionExpr) (kind macroKind, test ast.Expr, want types.Bool) {
	step := loop.LoopStep().AsCall()
	switch step.FunctionName() {
	case operators.LogicalOr:
		return macroQuantifier, step.Args()[1], true
	case operators.LogicalAnd:
		return macroQuantifier, step.Args()[1], false
	case operators.Conditional:
		switch added := step.Args()[1].AsCall().Args()[1]; {
		case added.Kind() != ast.ListKind:
			return macroQuantifier, step.Args()[0], true
		case added.AsList().Elements()[0].AsIdent() == loop.IterVar():
			return macroFilter, step.Args()[0], true
		}
		return macroMap, step.Args()[0], true
	}
	return macroMap, nil, true
}

// findClauses adds to a lookup the clauses of a test that must have a certain value, and returns their sides in order.
func (p *planner) findClauses(l *lookup, macro ast.NavigableExpr, test ast.Expr, want types.Bool) (sides []ast.Expr) {
	function, operands := test.AsCall().FunctionName(), test.AsCall().Args()
	switch {
	case function == operators.LogicalNot:
		return p.findClauses(l, macro, operands[0], !want)
	case function == operators.LogicalAnd && want == types.True, function == operators.LogicalOr && want == types.False:
		for _, operand := range operands {
			sides = append(sides, p.findClauses(l, macro, operand, want)...)
		}
		return sides
	}
	kind, sides := p.classify(macro, test, want)
	if sides == nil || len(l.clauses) == maxClauses {
		l.partial = true
		return nil
	}
	c := &clause{id: clauseID{p.condition, test.ID()}, kind: kind, want: want, variable: macro.AsComprehension().IterVar()}
	if len(sides) == 2 {
		c.ofFiles = p.files.comparisons[test.ID()]
	}
	l.clauses = append(l.clauses, c)
	return sides
}

// classify returns the sides of a clause, the call's first, or nil if the index cannot answer it.
func (p *planner) classify(macro ast.NavigableExpr, test ast.Expr, want types.Bool) (clauseKind, []ast.Expr) {
	if kind, ok := p.sideOf(macro, test); ok {
		return kind, []ast.Expr{test}
	}
	function, operands := test.AsCall().FunctionName(), test.AsCall().Args()
	opposes := func(left, right int) bool {
		first, ok := p.sideOf(macro, operands[left])
		second, alsoOK := p.sideOf(macro, operands[right])
		return ok && alsoOK && first == aboutCall && second == aboutScope
	}
	equals := function == operators.Equals && want == types.True || function == operators.NotEquals && want == types.False
	switch {
	case equals && opposes(0, 1):
		return equality, operands
	case equals && opposes(1, 0):
		return equality, []ast.Expr{operands[1], operands[0]}
	case function == operators.In && want == types.True && opposes(0, 1):
		return membership, operands
	}
	return 0, nil
}

// sideOf says whether an expression in a macro's test is aboutCall or aboutScope. It fails for one that reads both, and
// for one that has a lookup in it, whose nodes would double at each level.
func (p *planner) sideOf(macro ast.NavigableExpr, e ast.Expr) (kind clauseKind, ok bool) {
	var readsCall, readsScope bool
	for _, part := range ast.MatchDescendants(ast.NavigateExpr(p.tree, e), ast.AllMatcher()) {
		if p.lookups[part.ID()] != nil {
			return 0, false
		}
		if part.Kind() != ast.IdentKind {
			continue
		}
		switch owner := macroThatBinds(part); {
		case owner == nil: // it is a variable of the scope, or the name of a type
			readsScope = readsScope || p.tree.GetType(part.ID()).Kind() != types.TypeKind
		case owner.ID() == macro.ID():
			readsCall = true
		case owner.Depth() < macro.Depth():
			readsScope = true
		}
	}
	if readsCall {
		return aboutCall, !readsScope
	}
	return aboutScope, true
}

// macroThatBinds returns the macro around a name whose variable it is, or nil.
func macroThatBinds(name ast.NavigableExpr) ast.NavigableExpr {
	child := name
	for parent, ok := child.Parent(); ok; parent, ok = child.Parent() {
		if loop := parent.AsComprehension(); parent.Kind() == ast.ComprehensionKind {
			inside := child.ID() != loop.IterRange().ID() && child.ID() != loop.AccuInit().ID()
			if inside && (name.AsIdent() == loop.IterVar() || name.AsIdent() == loop.AccuVar()) {
				return parent
			}
		}
		child = parent
	}
	return nil
}
