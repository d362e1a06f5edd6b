package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// These repeat a byte through a word, to test eight bytes at once.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// mark sets the high bit of each byte of a word that is c. It may also set that of a byte that is not ASCII, and of one
// that comes right after a marked byte. The other bits mean nothing.
func mark(w, c uint64) uint64 { return w ^ c*eachByte - eachByte }

// special sets the high bit of the first byte in a word that is a quote, a backslash or a control character.
func special(w uint64) uint64 {
	// Flipping one bit makes a quote the next character after the control characters, so one subtraction finds them all.
	return ((w ^ 2*eachByte - (' '+1)*eachByte) | mark(w, '\\')) &^ w & highBits
}

func (x *Index) string(start int) int {
	text, spelled := x.text, verbatim
	for i := start + 1; ; {
		for i < len(text)-16 {
			pair := (*[16]byte)(text[i : i+16 : i+16])
			first, second := binary.LittleEndian.Uint64(pair[:8]), binary.LittleEndian.Uint64(pair[8:])
			inFirst, inSecond := special(first), special(second)
			if inFirst|inSecond != 0 {
				n := bits.TrailingZeros64(inFirst)
				i += (n + n>>6*bits.TrailingZeros64(inSecond)) >> 3 // The second word counts if the first has none.
				break
			}
			i += 16
		}
		if i >= len(text) {
			return x.stop(i)
		}
		switch c := text[i]; {
		case c == '"':
			x.add(start, i+1, spelled)
			return i + 1
		case c == '\\' && i+1 < len(text) && unescaped[text[i+1]] != 0:
			if i += 2; spelled == verbatim {
				spelled = shortEscapes
			}
			i = skipCommonEscapes(text, i)
		case c == '\\':
			if i, spelled = x.codePoint(i+1), unusual; i < 0 {
				return i
			}
		case c < ' ':
			return x.stop(i)
		default:
			i++
		}
	}
}

// skipCommonEscapes goes through a string for as long as its only escapes are \n, \t and \". Source code has one every
// few words, and stopping at each would take most of the time of a scan. It returns the offset of whatever else it meets.
func skipCommonEscapes(text []byte, i int) int {
	var escaped uint64 // marks the bytes that follow a backslash
	for rest := text[i:]; ; rest = rest[8:] {
		if len(rest) < 8 {
			return len(text) - len(rest) - int(escaped>>7&1)
		}
		w := binary.LittleEndian.Uint64(rest)
		backslashes, quotes := mark(w, '\\')&^w, mark(w, '"')
		escaped |= backslashes << 8
		ends := ((w - ' '*eachByte) | quotes&^escaped) &^ w
		common := (quotes | mark(w, 'n') | mark(w, 't')) &^ w
		if others := (ends | escaped&^common) & highBits; others != 0 {
			n := bits.TrailingZeros64(others)
			return len(text) - len(rest) + n/8 - int(escaped>>n&1)
		}
		escaped = backslashes >> 56
	}
}

// unescaped is what each escape of one letter stands for.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// codePoint reads the u and four hexadecimal digits of an escape.
func (x *Index) codePoint(start int) int {
	if !at(x.text, start, 'u') {
		return x.stop(start)
	}
	for i := start + 1; i < start+5; i++ {
		if i == len(x.text) || !isDigit(x.text[i]) && (x.text[i]|0x20 < 'a' || x.text[i]|0x20 > 'f') {
			return x.stop(i)
		}
	}
	return start + 5
}
