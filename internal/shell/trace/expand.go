package trace

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/internal/pathtext"
	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

// expansion builds the arguments that one word becomes. Their text holds [bash.Unknown] and the marks of wildcards.go.
type expansion struct {
	*tracer
	frame frame
	// whole is set where a word stays one and is no pattern, as in an assignment.
	whole  bool
	fields []string
	text   strings.Builder
	begun  bool // an argument has begun, though its text may be empty
}

// fields expands words as the shell does a command's arguments, and follows the commands that they substitute.
func (t *tracer) fields(f frame, words ...*syntax.Word) []string {
	e := expansion{tracer: t, frame: f}
	for _, arg := range words {
		for _, w := range bash.ExpandBraces(*arg) {
			e.parts(w.Parts, "")
			e.endField()
		}
	}
	return e.fields
}

// text expands a word that stays whole. A backslash escapes the characters in escapable, or if that is empty, any.
func (t *tracer) text(f frame, w *syntax.Word, escapable string) string {
	e := expansion{tracer: t, frame: f, whole: true}
	if w != nil {
		e.parts(w.Parts, escapable)
	}
	return e.text.String()
}

func (e *expansion) write(text string) {
	e.work -= len(text) + 1
	if e.frame.windows {
		text = pathtext.ForwardSlashes(text)
	}
	if !e.exhausted() {
		e.text.WriteString(strings.ReplaceAll(text, bash.CarriageReturn, "\r"))
		e.begun = true
	}
}

func (e *expansion) endField() {
	if e.whole {
		e.write(" ")
	} else if e.begun {
		e.fields, e.begun = append(e.fields, e.text.String()), false
		e.text.Reset()
	}
}

func (e *expansion) parts(parts []syntax.WordPart, escapable string) {
	quoted := escapable != "" || e.whole
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			e.literal(p.Value, escapable, quoted)
		case *syntax.SglQuoted:
			e.write(bash.Unquote(&syntax.Word{Parts: []syntax.WordPart{p}}).Text)
		case *syntax.DblQuoted:
			e.begun = e.begun || len(p.Parts) == 0
			e.parts(p.Parts, bash.EscapableInQuotes)
		case *syntax.ParamExp:
			e.substitute(e.parameter(p), quoted)
		case *syntax.CmdSubst:
			e.substitute([]string{strings.TrimRight(e.subshell(p.Stmts, e.frame), "\n")}, quoted)
		case *syntax.ProcSubst:
			e.subshell(p.Stmts, e.frame)
			e.write("/dev/fd/63")
		case *syntax.ExtGlob:
			e.write(anyText)
		default:
			e.substitutions(p, e.frame)
			e.write(bash.Unknown)
		}
	}
}

func (e *expansion) literal(text, escapable string, quoted bool) {
	if e.frame.windows && escapable == "" {
		text = strings.ReplaceAll(pathtext.ForwardSlashes(text), "/'", "'") // a translation spells a quote as \'
	}
	if rest, found := strings.CutPrefix(text, "~"); found && !e.begun && escapable == "" {
		user, _, _ := strings.Cut(rest, "/")
		if name, ok := map[string]string{"": "HOME", "+": "PWD", "-": "OLDPWD"}[user]; ok {
			e.write(e.frame.state.value(name))
			text = rest[len(user):]
		}
	}
	for text != "" {
		plain, _, _ := strings.Cut(text, `\`)
		end := min(len(plain)+len(`\x`), len(text))
		var escaped strings.Builder
		bash.Unescape(&escaped, text[len(plain):end], escapable)
		if !quoted {
			plain = mark(plain)
		}
		e.write(plain + escaped.String())
		text = text[end:]
	}
}

var blanksToSpaces = strings.NewReplacer("\t", " ", "\n", " ").Replace

// substitute adds the values of a variable or a command. Outside quotes they are split at spaces, and are patterns.
func (e *expansion) substitute(values []string, quoted bool) {
	_, otherSeparators := e.frame.state.vars["IFS"]
	for i, value := range values {
		if i > 0 {
			e.endField()
		}
		switch {
		case quoted:
			e.write(value)
		case otherSeparators && strings.ContainsAny(value, strings.Trim(e.frame.state.value("IFS"), " \t\n")):
			e.write(bash.Unknown)
		default:
			for j, field := range strings.Split(blanksToSpaces(value), " ") {
				if j > 0 {
					e.endField()
				}
				if field != "" {
					e.write(mark(field))
				}
			}
		}
	}
}

// parameter returns the values of an expansion such as $f, "${files[@]}" or ${f%.txt}.
func (e *expansion) parameter(p *syntax.ParamExp) []string {
	unknown := []string{bash.Unknown}
	e.substitutions(p, e.frame)
	if p.Param == nil || e.computed[p.Param.Value] || p.Excl || p.Length || p.Slice != nil || p.Repl != nil {
		return unknown
	}
	name, index := p.Param.Value, "0"
	if w, ok := p.Index.(*syntax.Word); ok {
		index = w.Lit()
	} else if p.Index != nil {
		return unknown
	}
	if position, err := strconv.Atoi(name); err == nil {
		name, index = parameters, strconv.Itoa(position-1)
	} else if name == "@" || name == "*" {
		name, index = parameters, "@"
	}
	values := e.frame.state.values(name)
	if index != "@" && index != "*" {
		// After a value that may be several, the positions are unknown.
		i, err := strconv.Atoi(index)
		if err != nil || i < 0 || i >= len(values) || slices.ContainsFunc(values[:i], mayBeSeveral) {
			return unknown
		}
		values = values[i : i+1]
	}
	if p.Exp == nil {
		return values
	}
	if len(values) != 1 || p.Exp.Word == nil || p.Exp.Word.Lit() == "" {
		return unknown
	}
	return []string{operate(values[0], p.Exp)}
}

// operate applies an operator with a literal operand, such as %.txt or :-default, to a value.
func operate(value string, exp *syntax.Expansion) string {
	switch exp.Op {
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix, syntax.RemSmallPrefix, syntax.RemLargePrefix,
		syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		const maxOperand = 64
		if isLiteral(value) && len(value) < maxPath && len(exp.Word.Lit()) < maxOperand {
			w := &syntax.Word{Parts: []syntax.WordPart{&syntax.ParamExp{Param: &syntax.Lit{Value: "v"}, Exp: exp}}}
			if text, err := expand.Literal(&expand.Config{Env: expand.ListEnviron("v=" + value)}, w); err == nil {
				return text
			}
		}
	}
	return bash.Unknown
}
