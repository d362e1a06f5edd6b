package spelling

import (
	"fmt"
	"unicode/utf8"
)

// Overwrite is for a set of one text. Wherever the original has that text, it writes a stand-in at the same place in
// masked, spelled in the same way and so in as many bytes. It returns the number of places.
//
// The stand-in must have the text's ASCII punctuation and spaces, and for each other character one of the same size.
func (s *Set) Overwrite(masked []byte, original, standIn string) (places int) {
	m, done := &matcher{text: original, tracing: true}, 0
	for found := range s.search(original) {
		if found.pattern == nil || found.start < done {
			continue
		}
		done, _ = m.match(found.pattern, found.start)
		if found.pattern.base64 {
			overwriteBase64(masked, m.trace, inBase64(standIn, found.pattern.shift))
		} else {
			overwriteText(masked, m.trace, standIn)
		}
		places++
	}
	return places
}

func overwriteText(masked []byte, trace []char, standIn string) {
	for _, r := range standIn {
		for _, code := range appendCodes(nil, string(r), trace[0].form) {
			if r >= utf8.RuneSelf || isAlphanumeric(r) {
				trace[0].overwrite(masked, code)
			}
			trace = trace[1:]
		}
	}
}

// overwriteBase64 changes only letters and digits, and only into others, since + and / may need an escape. So the result
// decodes to the stand-in except at those symbols.
func overwriteBase64(masked []byte, trace []char, symbols string) {
	for i, c := range trace {
		symbol := rune(symbols[i])
		if !isAlphanumeric(symbol) {
			symbol = 'x'
		}
		if isAlphanumeric(c.code) {
			c.overwrite(masked, symbol)
		}
	}
}

// overwrite puts another code in the character's place, in the same form.
func (c char) overwrite(masked []byte, code rune) {
	spelled := []byte{byte(code)}
	switch c.form {
	case asPercent:
		spelled = fmt.Appendf(nil, "%02X", code)
	case asUnit:
		spelled = fmt.Appendf(nil, "%04x", code)
	case asItself, asShort:
	}
	copy(masked[c.end-len(spelled):], spelled)
}
