package spelling

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"
)

// Readings returns a text, the same without its escapes, and what its base64 decodes to. It is for a search that knows
// too little of what it looks for to make a [Set], which can then replace what that search has found.
func Readings(text string) []string {
	readings := []string{text}
	// A text may have a backslash or a percent sign of its own, so each layer of escapes gives a reading.
	const maxLayers = 3
	for range maxLayers {
		for _, escape := range []byte{'\\', '%'} {
			if plain := unescaped(text, escape); plain != text {
				text, readings = plain, append(readings, plain)
			}
		}
	}
	return append(readings, decoded(text))
}

// unescaped undoes one layer of the escapes that start with a byte.
func unescaped(text string, escape byte) string {
	var out []byte
	m, done := &matcher{text: text}, 0
	for at := 0; at < len(text); at++ {
		if text[at] != escape {
			continue
		}
		c, ok := m.unescape(char{code: rune(escape), end: at + 1})
		if !ok {
			continue
		}
		if out = append(out, text[done:at]...); c.form == asUnit {
			out = utf8.AppendRune(out, c.code)
		} else {
			out = append(out, byte(c.code))
		}
		done, at = c.end, c.end-1
	}
	if done == 0 {
		return text
	}
	return string(out) + text[done:]
}

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decoded joins what each word that may be base64 decodes to.
func decoded(text string) string {
	var out []byte
	endsWord := func(r rune) bool { return !isAlphanumeric(r) && r != '+' && r != '/' && r != '-' && r != '_' }
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		if base64.RawStdEncoding.DecodedLen(len(word)) >= minInBase64 {
			out, _ = base64.RawStdEncoding.AppendDecode(out, []byte(fromURLAlphabet.Replace(word))) // An odd last symbol is left.
		}
	}
	return string(out)
}
