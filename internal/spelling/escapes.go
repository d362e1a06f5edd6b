package spelling

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// escapeStarts are the bytes that may stand for something else. A plus sign is a space in a URL's query.
const escapeStarts = `\%+`

// JSON writes each of shortEscaped as a backslash and the letter at the same place in shortEscapes.
const shortEscapes, shortEscaped = "bfnrt", "\b\f\n\r\t"

const hexDigits = "0123456789abcdefABCDEF"

// maxSteps bounds the unescaping of one character. A quote in JSON that is nested five deep takes 31 steps.
const maxSteps = 32

// form is how the innermost layer spells a character.
type form uint8

const (
	asItself  form = iota // one byte
	asShort               // such as \n or \/
	asPercent             // %XX, for a byte
	asUnit                // \uXXXX, for a unit of UTF-16
)

// char is one way to read the text at some place.
type char struct {
	code  rune // a byte, or in asUnit a unit
	form  form
	steps uint8
	end   int
}

// firstByte is the byte with which the character begins in UTF-8.
func (c char) firstByte() byte {
	if c.form != asUnit {
		return byte(c.code)
	}
	r := c.code
	if utf16.IsSurrogate(r) {
		const anyLowSurrogate = 0xDC00
		r = utf16.DecodeRune(r, anyLowSurrogate)
	}
	var encoded [utf8.UTFMax]byte
	utf8.EncodeRune(encoded[:], r)
	return encoded[0]
}

// read takes the byte at a place as itself.
func (m *matcher) read(at int) (char, bool) {
	if at >= len(m.text) {
		m.ranOut = true
		return char{}, false
	}
	return char{code: rune(m.text[at]), end: at + 1}, true
}

// unescape reads a character as the start of an escape, if it can be one. What that gives may start an escape in its
// turn, so repeating this undoes any nesting: %252B is read as %, then as %, then as +, then as a space.
func (m *matcher) unescape(c char) (char, bool) {
	if c.steps++; c.steps > maxSteps {
		return char{}, false
	}
	switch c.code {
	case '+':
		c.code, c.form = ' ', asShort
		return c, true
	case '%':
		c.form = asPercent
		return m.readHex(c, 2)
	case '\\':
		return m.afterBackslash(c)
	}
	return char{}, false
}

func (m *matcher) afterBackslash(c char) (char, bool) {
	next, ok := m.read(c.end)
	if !ok {
		return char{}, false
	}
	c.code, c.form, c.end = next.code, asShort, next.end
	if c.code == 'u' {
		c.form = asUnit
		return m.readHex(c, 4)
	}
	if i := strings.IndexByte(shortEscapes, byte(c.code)); i >= 0 {
		c.code = rune(shortEscaped[i])
		return c, true
	}
	return c, c.code < utf8.RuneSelf && !isAlphanumeric(c.code) // as in JSON, and as a shell quotes punctuation
}

// readHex takes the character's code from the digits that follow it.
func (m *matcher) readHex(c char, digits int) (char, bool) {
	c.code = 0
	for range digits {
		digit, ok := m.read(c.end)
		value := strings.IndexByte(hexDigits, byte(digit.code))
		if !ok || value < 0 {
			return char{}, false
		}
		if value >= 16 {
			value -= 6
		}
		c.code, c.end = c.code<<4|rune(value), digit.end
	}
	return c, true
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}
