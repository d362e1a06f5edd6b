package trace

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// script follows a text that a shell is given. If the text cannot be followed, it may touch anything.
func (t *tracer) script(text string, f frame) outcome {
	t.work -= len(text)
	f.depth++
	file, err := t.source.Tree(text)
	if err != nil || f.depth > bash.MaxNesting+1 {
		t.touchAnything()
		return leaving(f.state)
	}
	result := t.file(file, f)
	for _, other := range bash.OtherReadings(text) {
		// The reading as dash is left out, because it would find $a where bash finds the file $'a'.
		if file, err := t.source.Tree(other.Text); err == nil && other.Language == syntax.LangBash {
			t.work -= len(text)
			t.file(file, f)
		}
	}
	return result
}

func (t *tracer) file(file *syntax.File, f frame) outcome {
	for node := range syntax.Preorder(file) {
		t.noteComputed(node)
		if stmt, ok := node.(*syntax.Stmt); ok && t.flat {
			t.statement(stmt, f)
		}
	}
	return t.sequence(file.Stmts, f, f.state)
}

func (t *tracer) noteComputed(node syntax.Node) {
	var target syntax.ArithmExpr
	switch n := node.(type) {
	case *syntax.BinaryArithm:
		if operator := n.Op.String(); strings.HasSuffix(operator, "=") && !listed("== != <= >=", operator) {
			target = n.X
		}
	case *syntax.UnaryArithm:
		if n.Op == syntax.Inc || n.Op == syntax.Dec {
			target = n.X
		}
	case *syntax.ParamExp:
		if n.Param != nil && n.Exp != nil && (n.Exp.Op == syntax.AssignUnset || n.Exp.Op == syntax.AssignUnsetOrNull) {
			t.computed[n.Param.Value] = true
		}
	}
	if w, ok := target.(*syntax.Word); ok {
		t.computed[w.Lit()] = true
	}
}

// sequence follows statements one after another, from each of the states.
func (t *tracer) sequence(stmts []*syntax.Stmt, f frame, states ...*state) outcome {
	result := leaving(states...)
	if t.flat {
		return result
	}
	for i, stmt := range stmts {
		if next := result.states(); len(next) > 0 { // what follows an exit still counts, since it is plain to see
			states = next
		}
		step := f
		step.tested = f.tested && i == len(stmts)-1
		for j, s := range states {
			if one := t.statement(stmt, step.in(s)); j == 0 {
				result = one
			} else {
				result = result.or(one)
			}
		}
	}
	if len(stmts) > 1 {
		result.output = bash.Unknown
	}
	return result
}

func (t *tracer) follow(stmt *syntax.Stmt, f frame, states ...*state) outcome {
	return t.sequence([]*syntax.Stmt{stmt}, f, states...)
}

// subshell follows statements that cannot change the shell around them, and returns their output.
func (t *tracer) subshell(stmts []*syntax.Stmt, f frame) string {
	f.tested = false
	return t.sequence(stmts, f, f.state).output
}

// substitutions follows the commands within a node whose own value is not worked out.
func (t *tracer) substitutions(node syntax.Node, f frame) {
	syntax.Walk(node, func(node syntax.Node) bool {
		t.work--
		switch n := node.(type) {
		case *syntax.CmdSubst:
			t.subshell(n.Stmts, f)
		case *syntax.ProcSubst:
			t.subshell(n.Stmts, f)
		default:
			return true
		}
		return false
	})
}

func (t *tracer) statement(stmt *syntax.Stmt, f frame) outcome {
	if t.work -= statementCost + len(f.state.vars); t.exhausted() {
		return leaving(f.state)
	}
	for _, r := range stmt.Redirs {
		f.input = t.redirect(r, f)
	}
	f.tested = f.tested || stmt.Negated
	result := t.command(stmt.Cmd, f)
	if stmt.Negated {
		result.ok, result.failed = result.failed, result.ok
	}
	if stmt.Background {
		return leaving(f.state)
	}
	return result
}

// redirect notes a redirect's file, and returns the text on standard input after it.
func (t *tracer) redirect(r *syntax.Redirect, f frame) (input string) {
	how := write
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		return t.hereDocument(r, f)
	case syntax.WordHdoc:
		return t.text(f, r.Word, "")
	case syntax.RdrIn, syntax.DplIn:
		how, f.input = read, bash.Unknown
	case syntax.RdrInOut:
		how = read | write
	}
	names := t.fields(f, r.Word)
	if len(names) > 1 { // bash refuses these, zsh may use each, and dash takes them for one name
		names = append(names, t.text(f, r.Word, ""))
	}
	for _, name := range names {
		if r.Op != syntax.DplIn && (r.Op != syntax.DplOut || !bash.IsDescriptor(name)) {
			t.record(f.state.dir(), name, how)
		}
	}
	return f.input
}

func (t *tracer) hereDocument(r *syntax.Redirect, f frame) (text string) {
	if delimiter := r.Word.Lit(); r.Hdoc != nil && (delimiter == "" || strings.Contains(delimiter, `\`)) {
		text = strings.ReplaceAll(r.Hdoc.Lit(), bash.CarriageReturn, "\r") // a quoted delimiter keeps the text as it is
		t.work -= len(text)
	} else {
		text = t.text(f, r.Hdoc, bash.EscapableInHereDocument)
	}
	if r.Op != syntax.DashHdoc {
		return text
	}
	var untabbed strings.Builder
	for line := range strings.Lines(text) {
		untabbed.WriteString(strings.TrimLeft(line, "\t"))
	}
	return untabbed.String()
}

func (t *tracer) command(command syntax.Command, f frame) outcome {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		return t.simpleCommand(c, f)
	case *syntax.DeclClause:
		return leaving(t.declare(c, f))
	case *syntax.BinaryCmd:
		return t.binary(c, f)
	case *syntax.Block:
		return t.sequence(c.Stmts, f, f.state)
	case *syntax.Subshell:
		t.subshell(c.Stmts, f)
	case *syntax.IfClause:
		return t.conditional(c, f, f.state)
	case *syntax.CaseClause:
		return t.cases(c, f)
	case *syntax.ForClause:
		return t.forLoop(c, f)
	case *syntax.WhileClause:
		return t.whileLoop(c, f)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return t.follow(c.Stmt, f, f.state)
		}
	case *syntax.CoprocClause:
		t.follow(c.Stmt, f, f.state)
	case *syntax.FuncDecl:
		if c.Name != nil && !slices.Contains(t.functions[c.Name.Value], c.Body) {
			t.functions[c.Name.Value] = append(t.functions[c.Name.Value], c.Body)
		}
	default:
		t.substitutions(c, f)
	}
	return leaving(f.state)
}

func (t *tracer) binary(c *syntax.BinaryCmd, f frame) outcome {
	switch c.Op {
	case syntax.AndStmt:
		left := t.follow(c.X, f, f.state)
		return t.follow(c.Y, f, left.ok...).or(outcome{failed: left.failed})
	case syntax.OrStmt:
		left := t.follow(c.X, f.testing(), f.state)
		return t.follow(c.Y, f, left.failed...).or(outcome{ok: left.ok})
	}
	f.input = t.subshell([]*syntax.Stmt{c.X}, f)
	result := leaving(f.state)
	result.output = t.subshell([]*syntax.Stmt{c.Y}, f)
	return result
}

func (t *tracer) conditional(c *syntax.IfClause, f frame, states ...*state) outcome {
	if c == nil {
		return leaving(states...)
	}
	if len(c.Cond) == 0 { // an else
		return t.sequence(c.Then, f, states...)
	}
	condition := t.sequence(c.Cond, f.testing(), states...)
	return t.sequence(c.Then, f, condition.ok...).or(t.conditional(c.Else, f, condition.failed...))
}

func (t *tracer) cases(c *syntax.CaseClause, f frame) outcome {
	t.substitutions(c.Word, f)
	result, fallen := leaving(f.state), []*state(nil)
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			t.substitutions(pattern, f)
		}
		one := t.sequence(item.Stmts, f, union([]*state{f.state}, fallen)...)
		if result, fallen = result.or(one), nil; item.Op != syntax.Break {
			fallen = one.states()
		}
	}
	return result
}

func (t *tracer) forLoop(c *syntax.ForClause, f frame) outcome {
	loop, overWords := c.Loop.(*syntax.WordIter)
	if !overWords {
		t.substitutions(c.Loop, f)
		return leaving(t.repeat(c.Do, f, f.state)...)
	}
	items := f.state.values(parameters)
	if loop.InPos.IsValid() {
		items = t.fields(f, loop.Items...)
	}
	states, before := []*state{f.state}, len(t.jumps)
	for _, item := range items {
		if t.exhausted() || len(states) == 0 {
			break
		}
		var next []*state
		for _, s := range states {
			if s = s.set(loop.Name.Value, item); mayBeSeveral(item) || c.Select {
				next = union(next, t.repeat(c.Do, f, s))
			} else {
				next = union(next, t.body(c.Do, f, s))
			}
		}
		states = next
	}
	return leaving(union(states, t.jumps[before:])...)
}

// whileLoop follows "while read NAME" with each line of its input, if those are plain names.
func (t *tracer) whileLoop(c *syntax.WhileClause, f frame) outcome {
	name, lines := lineVariable(c), strings.Fields(f.input)
	if name == "" || len(lines) == 0 || strings.ContainsAny(f.input, " \t\\") {
		return leaving(t.repeat(slices.Concat(c.Cond, c.Do), f, f.state)...)
	}
	t.work -= len(f.input)
	s := f.state
	f.input = bash.Unknown // the body gets what is left of it
	for _, line := range lines {
		if t.exhausted() {
			break
		}
		s = t.repeat(c.Do, f, s.set(name, line))[0]
	}
	return leaving(s.forget(name))
}

// lineVariable returns the NAME of a loop that begins with "while read NAME" or "while IFS= read -r NAME", or else "".
func lineVariable(c *syntax.WhileClause) string {
	if c.Until || len(c.Cond) != 1 || len(c.Cond[0].Redirs) > 0 || c.Cond[0].Negated {
		return ""
	}
	if slices.ContainsFunc(bash.Assignments(c.Cond[0]), func(w bash.Word) bool { return w.Text != "IFS=" }) {
		return ""
	}
	if found := readsLine.FindStringSubmatch(bash.JoinWords(bash.Words(c.Cond[0]))); found != nil {
		return found[1]
	}
	return ""
}

// readsLine allows the empty delimiter that goes with find -print0.
var readsLine = regexp.MustCompile(`^read (?:-r |-r?d  )*([A-Za-z_]\w*)$`)

// body follows the body of a loop or a function once, and returns the states at its end and at each jump out of it.
func (t *tracer) body(stmts []*syntax.Stmt, f frame, s *state) []*state {
	before := len(t.jumps)
	f.tested = false
	end := t.sequence(stmts, f, s).states()
	t.work -= len(t.jumps) - before
	return union(end, t.jumps[before:])
}

// repeat follows a loop's body for any number of rounds. What a round changes is unknown in the next.
func (t *tracer) repeat(stmts []*syntax.Stmt, f frame, s *state) []*state {
	for !t.exhausted() {
		next := common(append(t.body(stmts, f, s), s))
		if next.equal(s) {
			break
		}
		s = next // it knows less each time, so the loop ends
	}
	return []*state{s}
}
