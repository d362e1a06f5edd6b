package spelling

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxGap bounds the spaces between two symbols of base64.
const maxGap = 64

// matcher tries patterns at places in one text.
type matcher struct {
	text string
	// ranOut is set once a read has come to the end of the text.
	ranOut bool
	// If tracing is set, trace has the characters of the latest match, without the spaces in base64.
	tracing bool
	trace   []char
	// ends has where each choice of this attempt led, or 0 if to no match, so that none is tried twice.
	ends map[choice]int
}

// choice is a place in the pattern, and one in the text.
type choice struct{ symbol, at int }

func (m *matcher) match(p *pattern, at int) (end int, ok bool) {
	m.trace, m.ends = m.trace[:0], nil
	if p.base64 {
		return m.matchBase64(p, at)
	}
	return m.matchText(p.symbols, 0, at)
}

// matchText matches a text from its byte i on.
func (m *matcher) matchText(text string, i, at int) (end int, ok bool) {
	for ok = true; ok && i < len(text); {
		switch b := text[i]; {
		case b == '\\' || b == '%':
			return m.matchEither(text, i, at)
		case b < utf8.RuneSelf:
			at, ok = m.take(at, rune(b))
			i++
		default:
			_, size := utf8.DecodeRuneInString(text[i:])
			at, ok = m.takeWide(at, text[i:i+size])
			i += size
		}
	}
	return at, ok
}

// matchEither is for a backslash or a percent sign in the text that is sought. Only those can be read at one place in
// several lengths, as % is in %25. It takes the one that leads to the longest match.
func (m *matcher) matchEither(text string, i, at int) (end int, ok bool) {
	var best char
	traced := len(m.trace)
	for c, ok := m.read(at); ok; c, ok = m.unescape(c) {
		if c.code != rune(text[i]) {
			continue
		}
		if reached := m.matchRest(text, choice{i + 1, c.end}); reached > end {
			best, end = c, reached
		}
	}
	if end > 0 && m.tracing {
		m.trace = m.trace[:traced]
		return m.matchText(text, i+1, m.keep(best))
	}
	return end, end > 0
}

// matchRest returns the end of a match that goes on from a choice, or 0 if there is none.
func (m *matcher) matchRest(text string, from choice) int {
	end, known := m.ends[from]
	if known {
		return end
	}
	if reached, ok := m.matchText(text, from.symbol, from.at); ok {
		end = reached
	}
	if m.ends == nil {
		m.ends = map[choice]int{}
	}
	m.ends[from] = end
	return end
}

// take matches one byte, or one unit of UTF-16.
func (m *matcher) take(at int, code rune) (end int, ok bool) {
	for c, ok := m.read(at); ok; c, ok = m.unescape(c) {
		if c.code == code {
			return m.keep(c), true
		}
	}
	return 0, false
}

// takeWide matches a character beyond ASCII, which JSON spells in units of UTF-16 and everything else in bytes.
func (m *matcher) takeWide(at int, character string) (end int, ok bool) {
	var innermost form
	for c, ok := m.read(at); ok; c, ok = m.unescape(c) {
		innermost = c.form
	}
	for _, code := range appendCodes(make([]rune, 0, utf8.UTFMax), character, innermost) {
		if at, ok = m.take(at, code); !ok {
			break
		}
	}
	return at, ok
}

// appendCodes appends the units or the bytes by which a form spells one character.
func appendCodes(codes []rune, character string, f form) []rune {
	if f == asUnit {
		r, _ := utf8.DecodeRuneInString(character)
		if utf16.RuneLen(r) == 1 {
			return append(codes, r)
		}
		high, low := utf16.EncodeRune(r)
		return append(codes, high, low)
	}
	for i := range len(character) {
		codes = append(codes, rune(character[i]))
	}
	return codes
}

func (m *matcher) matchBase64(p *pattern, at int) (end int, ok bool) {
	for i, gap := 0, 0; i < len(p.symbols); {
		c, isSymbol := m.readSymbol(p, i, at)
		switch {
		case isSymbol:
			at, i, gap = m.keep(c), i+1, 0
		case i > 0 && gap < maxGap && strings.ContainsRune(spaces, c.code):
			at, gap = c.end, gap+1
		default:
			return 0, false
		}
	}
	return at, true
}

// readSymbol returns the character that is the pattern's symbol, or else whatever stands there, fully unescaped.
func (m *matcher) readSymbol(p *pattern, i, at int) (last char, isSymbol bool) {
	for c, ok := m.read(at); ok; c, ok = m.unescape(c) {
		if last = c; p.accepts(i, c.code) {
			return c, true
		}
	}
	return last, false
}

// keep takes a character into the match, and returns its end.
func (m *matcher) keep(c char) (end int) {
	if m.tracing {
		m.trace = append(m.trace, c)
	}
	return c.end
}
