package bash

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word's text for a value that is known only when the command runs.
// If the text is parsed again, as the argument of sh -c is, it is again unknown.
const Unknown = "${_}"

// These bound the work of expanding {a,b}{c,d}, and what it may expand to.
const maxBraces, maxBraceWords = 16, 64

// These are the characters that a backslash escapes within double quotes, and within a here-document.
const EscapableInQuotes, EscapableInHereDocument = "\"\\$`", "\\$`"

// Word is an argument with its quotes removed.
type Word struct {
	Text string
	// Known is false if a part of the text is known only when the command runs.
	Known bool
}

// Words returns the program and the arguments of a simple command, and nothing for any other statement.
func Words(stmt *syntax.Stmt) (words []Word) {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok {
		return nil
	}
	for _, arg := range call.Args {
		for _, w := range ExpandBraces(*arg) {
			words = append(words, Unquote(w))
		}
	}
	return words
}

// ExpandBraces turns a{b,c} into ab and ac. Where it stops at a bound, the last word is unknown.
func ExpandBraces(arg syntax.Word) (words []*syntax.Word) {
	braces := 0
	for _, part := range arg.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	if braces == 0 {
		return []*syntax.Word{&arg}
	}
	unknown := &syntax.Word{Parts: []syntax.WordPart{&syntax.ParamExp{Param: &syntax.Lit{Value: "_"}}}}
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

// Unquote removes the quotes of a word, and spells each expansion in it as [Unknown].
func Unquote(w *syntax.Word) Word {
	var text strings.Builder
	known := spell(&text, w.Parts, "")
	return Word{text.String(), known}
}

// spell writes parts without their quoting. A backslash escapes the characters in escapable, or if that is empty, any.
func spell(out *strings.Builder, parts []syntax.WordPart, escapable string) (known bool) {
	known = true
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			Unescape(out, p.Value, escapable)
		case *syntax.DblQuoted:
			known = spell(out, p.Parts, EscapableInQuotes) && known
		case *syntax.SglQuoted:
			text, err := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{p}})
			out.WriteString(text)
			known = known && err == nil
		default:
			out.WriteString(Unknown)
			known = false
		}
	}
	return known
}

// Unescape writes text without the backslashes that escape a character in escapable, or if that is empty, any.
func Unescape(out *strings.Builder, text, escapable string) {
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
}

// HereDocument returns the text of a here-document.
func HereDocument(body *syntax.Word) string {
	var text strings.Builder
	spell(&text, body.Parts, EscapableInHereDocument)
	return text.String()
}

// JoinWords puts spaces between words, and does not quote them.
func JoinWords(words []Word) string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.Text
	}
	return strings.Join(texts, " ")
}

// IsFixed reports whether the word stays as it is, whatever the variables and the files are.
func (w Word) IsFixed() bool { return w.Known && !strings.ContainsAny(w.Text, "*?[{") }

// AfterOptions drops the options at the start of the arguments.
func AfterOptions(args []Word) []Word {
	for len(args) > 0 && args[0].IsOption() {
		args = args[1:]
	}
	return args
}

// IsOption reports whether the word is a dash with more after it.
func (w Word) IsOption() bool { return len(w.Text) > 1 && w.Text[0] == '-' }

// HasLetter reports whether the word is a cluster of short options, such as -rf, with that one in it.
func (w Word) HasLetter(letter rune) bool {
	return w.IsOption() && w.Text[1] != '-' && strings.ContainsRune(w.Text[1:], letter)
}

// NewWord makes a word of a text in which each unknown part is spelled as [Unknown].
func NewWord(text string) Word { return Word{Text: text, Known: !strings.Contains(text, Unknown)} }
