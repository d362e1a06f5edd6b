package windows

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentlog/agentlog/internal/shell/internal/bash"
)

var (
	powerShellVariable = regexp.MustCompile(`^\$(\{[^}]*\}?|[\pL\d_:?]+|[$^])`)
	hereString         = regexp.MustCompile(`^@(['"])[ \t]*\n`)
)

func isBlank(r rune) bool { return r != '\n' && unicode.IsSpace(r) }

// skipSpace skips blanks, comments and continued line ends.
func (r *powerShellReader) skipSpace() {
	for {
		r.rest = strings.TrimLeftFunc(r.rest, isBlank)
		switch {
		case r.take("`\n"):
		case r.take("<#"):
			r.until("#>")
		case strings.HasPrefix(r.rest, "#"):
			r.rest = strings.TrimLeftFunc(r.rest, func(c rune) bool { return c != '\n' })
		default:
			return
		}
	}
}

// until takes the text before an ending, and the ending too.
func (r *powerShellReader) until(ending string) (text string) {
	var found bool
	if text, r.rest, found = strings.Cut(r.rest, ending); !found {
		r.giveUp()
	}
	return text
}

func endsWord(rest string, inExpression bool) bool {
	c, _ := utf8.DecodeRuneInString(rest)
	return rest == "" || unicode.IsSpace(c) || strings.ContainsRune(";|&,){}>", c) || strings.HasPrefix(rest, "`\n") ||
		inExpression && strings.ContainsRune("=#", c)
}

// word reads one word, and the commands inside its brackets.
func (r *powerShellReader) word(inExpression bool) bash.Word {
	var text strings.Builder
	if opening := hereString.FindStringSubmatch(r.rest); opening != nil {
		r.rest = r.rest[len(opening[0])-1:] // the line's end stays, since it may belong to the closing mark
		if opening[1] == "'" {
			text.WriteString(r.until("\n'@"))
		} else {
			r.expandable(&text, "\n\"@")
		}
		return bash.NewWord(strings.TrimPrefix(text.String(), "\n"))
	}
	if r.take("@{") {
		r.block('}', true)
		return bash.Word{Text: bash.Unknown}
	}
	if r.take("@") { // @name spreads a variable over the arguments
		text.WriteString(bash.Unknown)
	}
	// A word that begins with a quote ends with it.
	isString := text.Len() == 0 && (strings.HasPrefix(r.rest, "'") || strings.HasPrefix(r.rest, `"`))
	for done := false; !done && !endsWord(r.rest, inExpression); done = isString {
		switch {
		case r.take("'"):
			for text.WriteString(r.until("'")); r.take("'"); { // '' is a quote
				text.WriteString("'" + r.until("'"))
			}
		case r.take(`"`):
			for r.expandable(&text, `"`); r.take(`"`); r.expandable(&text, `"`) {
				text.WriteByte('"')
			}
		case r.rest[0] == '(' && !inExpression && text.Len() > 0 && !strings.Contains(text.String(), bash.Unknown):
			return bash.NewWord(text.String()) // as in echo(1), which calls no method
		case r.take("("):
			r.block(')', false)
			text.WriteString(bash.Unknown)
		default:
			r.character(&text)
		}
	}
	return bash.NewWord(text.String())
}

// expandable reads the inside of a double-quoted text, and its ending.
func (r *powerShellReader) expandable(text *strings.Builder, ending string) {
	for !r.take(ending) {
		if r.rest == "" {
			r.giveUp()
			return
		}
		r.character(text)
	}
}

// character reads one character, an escape, a variable or a $(subexpression).
func (r *powerShellReader) character(text *strings.Builder) {
	switch {
	case r.take("$("):
		r.block(')', false)
		text.WriteString(bash.Unknown)
	case r.rest[0] == '$' && powerShellVariable.MatchString(r.rest):
		r.take(powerShellVariable.FindString(r.rest))
		text.WriteString(bash.Unknown)
	case r.take("`n"), r.take("`r"):
		text.WriteByte('\n')
	case r.take("`t"):
		text.WriteByte('\t')
	case r.take("`u{"): // a character by its number
		r.until("}")
		text.WriteString(bash.Unknown)
	default:
		if len(r.rest) > 1 {
			r.take("`")
		}
		text.WriteByte(r.rest[0])
		r.rest = r.rest[1:]
	}
}
