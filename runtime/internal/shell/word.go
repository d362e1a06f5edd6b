package shell

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// placeholder stands in a word's text for a value that is known only when the command runs.
// If the text is parsed again, as the argument of sh -c is, it is again unknown.
const placeholder = "${_}"

// These bound the work of expanding {a,b}{c,d}, and what it may expand to.
const maxBraces, maxBraceWords = 16, 64

// These are the characters that a backslash escapes within double quotes, and within a here-document.
const escapableInQuotes, escapableInHereDocument = "\"\\$`", "\\$`"

// word is an argument with its quotes removed.
type word struct {
	text  string
	known bool
}

func wordsOf(stmt *syntax.Stmt) (words []word) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	for _, arg := range call.Args {
		for _, w := range expandBraces(*arg) {
			words = append(words, resolve(w))
		}
	}
	return words
}

// expandBraces turns a{b,c} into ab and ac. Where it stops at a bound, the last word is unknown.
func expandBraces(arg syntax.Word) (words []*syntax.Word) {
	unknown := &syntax.Word{Parts: []syntax.WordPart{&syntax.ParamExp{Param: &syntax.Lit{Value: "_"}}}}
	braces := 0
	for _, part := range arg.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	if braces > maxBraces {
		return []*syntax.Word{unknown}
	}
	if !syntax.SplitBraces(&arg) {
		return []*syntax.Word{&arg}
	}
	for w, err := range expand.BracesSeq(nil, &arg) {
		if err != nil || len(words) == maxBraceWords {
			return append(words, unknown)
		}
		words = append(words, w)
	}
	return words
}

func resolve(w *syntax.Word) word {
	var text strings.Builder
	known := spell(&text, w.Parts, "")
	return word{text.String(), known}
}

// spell writes parts without their quoting. A backslash escapes the characters in escapable, or if that is empty, any.
func spell(out *strings.Builder, parts []syntax.WordPart, escapable string) (known bool) {
	known = true
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			unescape(out, p.Value, escapable)
		case *syntax.DblQuoted:
			known = spell(out, p.Parts, escapableInQuotes) && known
		case *syntax.SglQuoted:
			text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}})
			out.WriteString(text)
			known = known && err == nil
		default:
			out.WriteString(placeholder)
			known = false
		}
	}
	return known
}

func unescape(out *strings.Builder, text, escapable string) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
}

func hereDocument(body *syntax.Word) string {
	var text strings.Builder
	spell(&text, body.Parts, escapableInHereDocument)
	return text.String()
}

func spaced(words []word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return strings.Join(texts, " ")
}

// isFixed reports whether the word stays as it is, whatever the variables and the files are.
func (w word) isFixed() bool { return w.known && !strings.ContainsAny(w.text, "*?[{") }

func afterOptions(args []word) []word {
	for len(args) > 0 && args[0].isOption() {
		args = args[1:]
	}
	return args
}

func (w word) isOption() bool { return len(w.text) > 1 && w.text[0] == '-' }

// hasLetter reports whether the word is a cluster of short options, such as -rf, with that one in it.
func (w word) hasLetter(letter rune) bool {
	return w.isOption() && w.text[1] != '-' && strings.ContainsRune(w.text[1:], letter)
}
