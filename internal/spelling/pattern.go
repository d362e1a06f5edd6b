package spelling

import (
	"encoding/base64"
	"strings"
)

// minInBase64 is the shortest text that is looked for in base64. A shorter one would turn up by chance in the encoding
// of an image or a signature. This one has at least 44 bits to match.
const minInBase64 = 6

// spaces may stand between the symbols of base64, where it was wrapped and perhaps indented.
const spaces = " \t\r\n"

const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// pattern is a text, or its base64 at one alignment.
type pattern struct {
	symbols string
	base64  bool
	// shift is how many bytes stand before the text in its first group of three.
	shift int
	// freeBits is how many low bits of the last symbol come from whatever follows the text.
	freeBits int
}

func patternsOf(text string) []*pattern {
	patterns := []*pattern{{symbols: text}}
	for shift := 0; shift < 3 && len(text) >= minInBase64; shift++ {
		symbols, bits := inBase64(text, shift), 8*(shift+len(text))
		patterns = append(patterns, &pattern{symbols: symbols, base64: true, shift: shift, freeBits: (6 - bits%6) % 6})
	}
	return patterns
}

// inBase64 leaves out the symbols that depend on what stands before the text. The last of those has up to four bits
// of the text's first byte, which therefore stay unmasked.
func inBase64(text string, shift int) string {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, shift), text...))
	return encoded[(8*shift+5)/6:]
}

// bytesAt lists the bytes that stand for one of the first symbols without an escape.
func (p *pattern) bytesAt(i int) []byte {
	switch symbol := p.symbols[i]; {
	case p.base64 && symbol == '+':
		return []byte("+-")
	case p.base64 && symbol == '/':
		return []byte("/_")
	default:
		return []byte{symbol}
	}
}

// accepts reports whether a character of either base64 alphabet is the pattern's symbol.
func (p *pattern) accepts(i int, code rune) bool {
	switch code {
	case '-':
		code = '+'
	case '_':
		code = '/'
	}
	if i < len(p.symbols)-1 {
		return code == rune(p.symbols[i])
	}
	value := strings.IndexRune(alphabet, code)
	return value >= 0 && value>>p.freeBits == strings.IndexByte(alphabet, p.symbols[i])>>p.freeBits
}
